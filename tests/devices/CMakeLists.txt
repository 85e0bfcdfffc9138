# Libraries that the tests of devices load.
function(amble_test_module name source)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  add_dependencies(devices_tests ${name})
endfunction()

amble_test_module(amble_device_sample sample_plugin.c)
amble_test_module(amble_device_future sample_plugin.c SAMPLE_VERSIONS_AHEAD=1)
amble_test_module(amble_idle_provider idle_provider.c)

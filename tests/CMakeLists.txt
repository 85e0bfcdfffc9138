include(GoogleTest)

# Optimising the tests would triple the time to build them.
add_compile_options(-O0)

set(AMBLE_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, for a platform with no build of it")
if(AMBLE_GOOGLETEST_SOURCE)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${AMBLE_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest CONFIG REQUIRED)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(amble_test_support STATIC ${support_sources})
target_include_directories(amble_test_support PUBLIC .)
target_link_libraries(amble_test_support PUBLIC amble_layer_capi GTest::gmock)
amble_compile_by_folder(amble_test_support)
set_source_files_properties(support/paths.cc PROPERTIES
  COMPILE_DEFINITIONS AMBLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(cxx_tests)

# The tests in tests/NAME become the program NAME_tests.
function(amble_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE amble_test_support ${ARGN} GTest::gtest_main)
  amble_compile_by_folder(${name}_tests)
  add_dependencies(cxx_tests ${name}_tests)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

foreach(layer base kernels json host formats runtime capi)
  amble_tests(${layer})
endforeach()

if(NOT AMBLE_HOST_ONLY)
  foreach(layer graph fuse devices load compile)
    amble_tests(${layer} amble_layers)
  endforeach()

  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cc)
  add_executable(fuzz_readers EXCLUDE_FROM_ALL ${fuzz_sources})
  amble_compile_by_folder(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE amble_test_support amble_layers)

  # The example in docs/reference/running.md, which a test calls.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../docs/reference/running.md)
  file(READ ../docs/reference/running.md page)
  string(REGEX MATCH "```cpp\n([^`]*)```" block "${page}")
  file(CONFIGURE OUTPUT running_example.cc CONTENT "${CMAKE_MATCH_1}" @ONLY)
  target_sources(load_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/running_example.cc)

  add_subdirectory(devices)
  amble_tests(vart amble_layer_vart)
  add_subdirectory(vart)

  add_executable(amble_soak EXCLUDE_FROM_ALL soak/soak_test.cc)
  target_link_libraries(amble_soak PRIVATE amble_test_support amble_layer_load GTest::gtest_main)

  # The runner and its tests under ThreadSanitizer. The layers above it start no threads, and
  # building them again would add minutes.
  file(GLOB runner_sources CONFIGURE_DEPENDS ../src/runtime/*.cc runtime/*.cc)
  add_executable(runtime_thread_tests EXCLUDE_FROM_ALL ${runner_sources})
  amble_compile_by_folder(runtime_thread_tests)
  set_target_properties(runtime_thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(runtime_thread_tests PRIVATE -g1 -fsanitize=thread)
  target_link_options(runtime_thread_tests PRIVATE -fsanitize=thread)
  target_link_libraries(runtime_thread_tests PRIVATE amble_test_support GTest::gtest_main)
endif()

find_package(benchmark CONFIG REQUIRED)
find_package(OpenCV CONFIG REQUIRED COMPONENTS core imgproc)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(amble_bench ${sources})
amble_compile_by_folder(amble_bench)
target_include_directories(amble_bench PRIVATE .)
target_link_libraries(amble_bench PRIVATE amble_layers amble_test_support opencv_core
                      opencv_imgproc benchmark::benchmark_main)
# The baseline gets the options that its author would give it for this machine.
set_source_files_properties(hand_written.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-O3;$<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-march=x86-64-v3>")

add_library(amble_native_loop MODULE python/native_loop.cc)
target_link_libraries(amble_native_loop PRIVATE amble::amble)

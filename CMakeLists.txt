cmake_minimum_required(VERSION 3.25)
project(amble VERSION 0.1.0 LANGUAGES C CXX)

option(AMBLE_HOST_ONLY "Build only amble::host, which needs no ONNX Runtime or OpenCV" OFF)
option(AMBLE_BUILD_TESTS "Build the tests" OFF)
option(AMBLE_BUILD_BENCHMARKS "Build the benchmarks" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Without contraction, a * b + c rounds the same way on x86 and on Arm.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)

# What `./dev COMMAND` needs: the command and what it loads.
add_custom_target(product)

include(cmake/dependencies.cmake)
add_subdirectory(src)
if(NOT AMBLE_HOST_ONLY)
  add_subdirectory(cli)
endif()
if(AMBLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(AMBLE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

# A user's project, built against an installed Amble.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(amble 0.1 REQUIRED)

add_subdirectory(../../../examples/c c)

if(TARGET amble::amble)
  add_executable(consumer consumer.cc)
  target_link_libraries(consumer PRIVATE amble::amble amble::vart)
endif()

# A user's project, built against an installed Amble.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(amble 0.1 REQUIRED)

add_subdirectory(../../../examples/c c)

if(TARGET amble::amble)
  add_executable(consumer consumer.cc)
  target_link_libraries(consumer PRIVATE amble::amble amble::vart)

  add_executable(on_emulator on_emulator.c)
  target_link_libraries(on_emulator PRIVATE amble::amble)
  # Many distributions link like this by default.
  target_link_options(on_emulator PRIVATE LINKER:--as-needed)
endif()

cmake_minimum_required(VERSION 3.25)
project(decode_nc1hwc2 LANGUAGES C)

if(NOT TARGET amble::host)
  find_package(amble REQUIRED)
endif()

add_executable(decode_nc1hwc2 decode_nc1hwc2.c)
target_link_libraries(decode_nc1hwc2 PRIVATE amble::host)

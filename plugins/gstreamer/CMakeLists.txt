# The GStreamer element `amble`. A build that finds no GStreamer goes on without it.

# In a cross build, pkg-config would find the build machine's libraries unless it has been set up.
include(CMakeDependentOption)
cmake_dependent_option(AMBLE_BUILD_GSTREAMER "Build the GStreamer element if GStreamer is found" ON
  "NOT CMAKE_CROSSCOMPILING OR DEFINED ENV{PKG_CONFIG_LIBDIR}" OFF)
if(NOT AMBLE_BUILD_GSTREAMER)
  return()
endif()

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(GSTREAMER QUIET IMPORTED_TARGET gstreamer-analytics-1.0>=1.26 gstreamer-video-1.0)
endif()
if(NOT GSTREAMER_FOUND)
  message(STATUS "The GStreamer element is left out: it needs gstreamer-analytics-1.0, 1.26 or later")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(amble_gstreamer MODULE ${sources})
amble_compile_by_folder(amble_gstreamer)
set_target_properties(amble_gstreamer PROPERTIES
  OUTPUT_NAME gstamble
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gstreamer-1.0
  INSTALL_RPATH $ORIGIN/..)
target_compile_definitions(amble_gstreamer PRIVATE AMBLE_VERSION="${PROJECT_VERSION}")
target_include_directories(amble_gstreamer PRIVATE ${PROJECT_SOURCE_DIR}/plugins
                           $<TARGET_PROPERTY:amble_layer_base,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(amble_gstreamer PRIVATE amble::host PkgConfig::GSTREAMER
                      nlohmann_json::nlohmann_json)
target_link_options(amble_gstreamer PRIVATE LINKER:--no-undefined)
add_dependencies(product amble_gstreamer)
install(TARGETS amble_gstreamer LIBRARY DESTINATION lib/gstreamer-1.0)

if(NOT AMBLE_HOST_ONLY)
  add_library(amble_gstreamer_loader MODULE loader/loader.cc)
  target_include_directories(amble_gstreamer_loader PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(amble_gstreamer_loader PRIVATE amble::amble)
  add_dependencies(product amble_gstreamer_loader)
  install(TARGETS amble_gstreamer_loader LIBRARY DESTINATION lib)
endif()

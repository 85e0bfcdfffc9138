# `amble decode` and `amble inspect` must start fast, so link nothing here that is slow to load.
file(GLOB shared CONFIGURE_DEPENDS *.cc commands/*.cc flags/*.cc io/*.cc reports/*.cc)
set(full ${shared})
# The files that need more than amble::host, or that only such files use.
set(needs_compiler "/(commands/(compile|convert|eval|full|inspect)|[a-z]+/split_[a-z]+)[.]cc$")
list(FILTER full INCLUDE REGEX ${needs_compiler})
list(FILTER shared EXCLUDE REGEX "${needs_compiler}|/commands/host_only[.]cc$")

add_library(amble_command_shared OBJECT ${shared})
target_include_directories(amble_command_shared PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(amble_command_shared PUBLIC amble_layer_capi PRIVATE CLI11::CLI11)
target_compile_options(amble_command_shared PUBLIC -ffunction-sections)
target_link_options(amble_command_shared INTERFACE LINKER:--gc-sections)
amble_compile_by_folder(amble_command_shared)
set_source_files_properties(command.cc PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS AMBLE_VERSION="${PROJECT_VERSION}")

# The command for boards. A full build has it too, for the tests.
add_executable(amble_host_command commands/host_only.cc)
target_link_libraries(amble_host_command PRIVATE amble_command_shared)

if(AMBLE_HOST_ONLY)
  set(command amble_host_command)
else()
  set(command amble_command)
  add_executable(amble_command ${full})
  target_link_libraries(amble_command PRIVATE amble_command_shared amble_layers)
  amble_compile_by_folder(amble_command)
  if(NOT AMBLE_BUILD_TESTS)
    set_target_properties(amble_host_command PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  # A wheel's command reads photos and video through Python's libraries.
  if(NOT SKBUILD)
    add_subdirectory(io/media)
  endif()
endif()
set_target_properties(${command} PROPERTIES OUTPUT_NAME amble)
add_dependencies(product ${command})
install(TARGETS ${command})

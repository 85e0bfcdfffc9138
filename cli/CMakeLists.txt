# `amble decode` and `amble inspect` must start fast, so link nothing here that is slow to load.
find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc commands/*.cc flags/*.cc io/*.cc reports/*.cc)
add_executable(amble_command ${sources})
set_target_properties(amble_command PROPERTIES OUTPUT_NAME amble)
target_include_directories(amble_command PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(amble_command PRIVATE amble_layers CLI11::CLI11)
amble_compile_by_folder(amble_command)
target_compile_options(amble_command PRIVATE -ffunction-sections)
target_link_options(amble_command PRIVATE LINKER:--gc-sections)
set_source_files_properties(command.cc PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS AMBLE_VERSION="${PROJECT_VERSION}")
add_dependencies(product amble_command)
install(TARGETS amble_command)

add_subdirectory(io/media)

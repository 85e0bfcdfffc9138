# Compiles the profiles in targets/ into `library`, so that the command needs no data files.
function(amble_embed_targets library)
  file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
  set(entries "")
  foreach(profile IN LISTS profiles)
    cmake_path(GET profile STEM name)
    file(READ ${profile} json)
    string(APPEND entries "{\"${name}\", R\"profile(${json})profile\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT built_in_targets.cc @ONLY CONTENT [[
#include "compile/target/target.h"

const std::map<std::string, std::string_view>& amble::compiler::built_in_targets() {
  static const std::map<std::string, std::string_view> profiles = {@entries@};
  return profiles;
}
]])
  target_sources(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in_targets.cc)
endfunction()

# Compiles the pixels of the witness photo into `library`, which then needs no image decoder.
function(amble_embed_witness_photo library)
  set(photo ${PROJECT_SOURCE_DIR}/src/infer/trial/astronaut.ppm)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${photo})
  file(READ ${photo} digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${digits}")
  file(CONFIGURE OUTPUT witness_photo.cc @ONLY CONTENT [[
#include "infer/trial/witness_photo.h"

std::string_view amble::infer::witness_photo() {
  static constexpr char file[] = "@bytes@";
  // The pixels are at the end of a PPM file, after its header.
  constexpr std::size_t size = std::size_t{3} * witness_photo_side * witness_photo_side;
  return {file + sizeof(file) - 1 - size, size};
}
]])
  target_sources(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/witness_photo.cc)
endfunction()

#pragma once

#include <string_view>

// The one photo that Amble carries. It shows a person, and is in the public domain.
namespace amble::infer {

/// The side of the photo, which is square.
inline constexpr int witness_photo_side = 160;

/// The RGB pixels of astronaut.ppm. The build generates this function.
std::string_view witness_photo();

}  // namespace amble::infer

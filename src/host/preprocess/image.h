#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "amble/preprocessor.h"

namespace amble::host {

inline constexpr std::array<std::string_view, 9> pixel_format_names = {
    "unstated", "rgb", "bgr", "grey", "rgba", "bgra", "nv12", "i420", "yuyv"};

/// The bytes that hold pixels in one row of a plane. 0 for a plane that the format lacks.
AMBLE_INTERNAL std::int64_t row_bytes(PixelFormat format, int width, int plane);

/// The frame with every plane and stride filled in. Throws if it has no format or no pixels, or if
/// a stride is shorter than a row.
Image resolved(Image image);

}  // namespace amble::host

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "amble/preprocessor.h"

namespace amble::host {

inline constexpr std::array<std::string_view, 10> pixel_format_names = {
    "unstated", "rgb", "bgr", "grey", "rgba", "bgra", "nv12", "i420", "yuyv", "nv21"};
inline constexpr std::array<std::string_view, 2> yuv_matrix_names = {"bt601", "bt709"};

inline bool is_yuv(PixelFormat format) {
  return format >= PixelFormat::nv12;
}

/// 1 for the packed formats, 2 for NV12 and NV21, and 3 for I420.
inline int plane_count(PixelFormat format) {
  if (format == PixelFormat::i420) return 3;
  return format == PixelFormat::nv12 || format == PixelFormat::nv21 ? 2 : 1;
}

/// The bytes that hold pixels in one row of a plane. 0 for a plane that the format lacks.
AMBLE_INTERNAL std::int64_t row_bytes(PixelFormat format, int width, int plane);

/// The frame with every plane and stride filled in, and its view checked. Throws if it has no
/// format or no pixels, or if a stride is shorter than a row.
Image resolved(Image image);

}  // namespace amble::host

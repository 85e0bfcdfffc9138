#pragma once

#include <array>
#include <cstdint>

#include "kernels/resample.h"

// Kernels for a row of pixels that is held as planes: a run of levels for each colour.
namespace amble::kernels {

using Planes = std::array<const std::uint8_t*, 3>;
using MutablePlanes = std::array<std::uint8_t*, 3>;

/// What Y, U and V, each less 128, add to a colour, in 8192ths.
struct YuvFactors {
  std::int16_t y = 0;
  std::int16_t red_v = 0;
  std::int16_t green_u = 0;
  std::int16_t green_v = 0;
  std::int16_t blue_u = 0;
  std::int16_t grey = 0;  ///< The level where all three are 128, less 128, in 64ths.
};

/// The factors of the matrix in which red and blue have these shares of the brightness. To get
/// blue first and red last, swap these shares, and swap U and V.
YuvFactors yuv_factors(double red_share, double blue_share, bool full_range);

/// Fine samples of one row. If `v` is null, `u` holds U and V in turns.
struct FineYuv {
  const std::int16_t* y = nullptr;
  const std::int16_t* u = nullptr;
  const std::int16_t* v = nullptr;
};

/// Writes red, green and blue. It reads and writes whole groups of samples.
void yuv_to_planes(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                   const MutablePlanes& rgb);

/// The same as exactly `pixels` pixels of 3 or 4 `lanes`. All colours take the mask's first flip
/// and keep every bit, and a fourth lane holds the last flip.
void yuv_to_pixels(const FineYuv& yuv, const YuvFactors& factors, int pixels, int lanes,
                   const ByteMask& mask, std::uint8_t* row);

/// The BT.601 brightness. It reads and writes whole groups of samples, and may write to a plane.
void rgb_to_grey(const Planes& rgb, int pixels, std::uint8_t* grey);

/// Pixels of three lanes to planes. It reads and writes whole groups of pixels.
void split_pixels(const std::uint8_t* row, int pixels, const MutablePlanes& planes);

/// Writes exactly `pixels` pixels of 3 or 4 `lanes`. Lane i takes entry i of the mask, and a fourth
/// lane has the level 0.
void weave_planes(const Planes& planes, int pixels, int lanes, const ByteMask& mask,
                  std::uint8_t* row);

}  // namespace amble::kernels

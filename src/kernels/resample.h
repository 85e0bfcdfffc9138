#pragma once

#include <cstdint>

// Kernels that make rows of quads: pixels of four bytes, whose lanes the caller chooses.
namespace amble::kernels {

/// The tables hold, and resample_row writes, a multiple of this many pixels.
inline constexpr int resample_group = 8;

/// Both source pixels of an output pixel lie in one window of this many bytes.
inline constexpr int resample_window = 8;

/// The horizontal step of a resize. For each lane of each output pixel there are two picks and two
/// weights, which add up to 256. A pick is a place in the pixel's window, plus 8 for an odd pixel.
struct ResampleTables {
  const std::int32_t* windows = nullptr;  ///< Where each pixel's window starts in a row.
  const std::uint8_t* picks = nullptr;
  const std::uint8_t* weights = nullptr;
  int pixels = 0;
};

/// The two source rows that an output row lies between.
struct RowPair {
  const std::uint8_t* upper = nullptr;
  const std::uint8_t* lower = nullptr;
  int lower_weight = 0;  ///< 0 to 32767, in 32768ths.
};

/// Resamples two rows and blends them. Meanwhile it asks the cache for `next`, since the processor
/// does not foresee a jump over rows.
void resample_row(const ResampleTables& tables, const RowPair& rows, const RowPair& next,
                  std::uint8_t* quads);

/// One row of a YUV frame. Pixel x has y[x * y_step], u[x / 2 * uv_step] and v[x / 2 * uv_step].
/// The steps are those of I420 (1, 1), NV12 (1, 2) or YUYV (2, 4).
struct YuvRow {
  const std::uint8_t* y = nullptr;
  const std::uint8_t* u = nullptr;
  const std::uint8_t* v = nullptr;
  int y_step = 1;
  int uv_step = 1;
};

/// Converts BT.601 with limited range to quads of red, green, blue and 0.
void yuv_to_quads(const YuvRow& row, int pixels, std::uint8_t* quads);

/// Puts the BT.601 brightness of each quad of red, green and blue into all of its lanes. `pixels`
/// is a multiple of resample_group.
void quads_to_grey(std::uint8_t* quads, int pixels);

}  // namespace amble::kernels

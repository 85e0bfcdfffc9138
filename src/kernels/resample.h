#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

// Bilinear resizing of rows of bytes. A sample is one byte's worth: a colour of a pixel, or its Y,
// U or V. Each has its own taps, so the caller is free to reorder, repeat or mirror samples.
namespace amble::kernels {

/// A resized sample is row[first] * (256 - weight) + row[second] * weight, over 256.
struct SampleTap {
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int32_t weight = 0;  ///< 0 to 255.
};

/// The two source rows that an output row lies between.
struct RowPair {
  const std::uint8_t* upper = nullptr;
  const std::uint8_t* lower = nullptr;
  int lower_weight = 0;  ///< 0 to 32767, in 32768ths.
};

/// Turns level i of a run into (level & keep[i % 4]) ^ flip[i % 4].
struct ByteMask {
  std::array<std::uint8_t, 4> keep = {255, 255, 255, 255};
  std::array<std::uint8_t, 4> flip = {};
};

/// Kernels that work on whole vectors need room for a multiple of this many samples.
inline constexpr int sample_group = 64;

/// Bytes that start on a cache line.
struct alignas(64) CacheLine {
  std::array<std::uint8_t, 64> bytes;
};

/// The taps of a row, arranged for this processor's table look-ups. Each vector of samples takes
/// its bytes from a few *windows*, which are loads that lie wholly inside the source row.
struct ResamplePlan {
  int samples = 0;
  int row_bytes = 0;
  bool weighs = true;                ///< If false, each sample is one byte of the row.
  int windows = 0;                   ///< For each block of a vector that one look-up can reach.
  std::vector<std::int32_t> starts;  ///< [vector][block][window]
  std::vector<CacheLine> tables;     ///< For each vector, its picks and then its weights.
};

/// Reuses the memory of `plan`. The taps lie inside a row of `row_bytes` bytes.
void plan_resampling(std::span<const SampleTap> taps, int row_bytes, ResamplePlan& plan);

/// Resamples two rows, blends them, and writes exactly `plan.samples` levels. Meanwhile it asks the
/// cache for `next`, since the processor does not foresee a jump over rows.
void resample_levels(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                     const ByteMask& mask, std::uint8_t* levels);

/// The same without rounding: a *fine* sample is (level - 128) * 256. It writes whole groups.
void resample_fine(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                   std::int16_t* samples);

}  // namespace amble::kernels

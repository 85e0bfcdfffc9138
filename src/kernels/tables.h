#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/lanes.h"

// The steps of the interpreter that pass 8-bit codes through a table of floats.
namespace amble::kernels {

/// A float for each value of a byte.
struct alignas(64) CodeTable {
  explicit CodeTable(const std::array<float, 256>& floats);

  std::array<float, 256> values;
  /// Entry [i][code] is byte i of values[code]. AVX-512 looks up 64 such bytes at once.
  std::array<std::array<std::uint8_t, 256>, sizeof(float)> bytes;
};

/// The bins of a distribution whose mean is wanted, such as the 16 of one side of a box. A bin's
/// share is what `table` gives for its code, and the shares need not add up to 1.
struct Bins {
  const CodeTable* table = nullptr;
  std::span<const std::int32_t> offsets;  ///< Of each bin's code, from the step's place in a row.
  std::span<const float> positions;
};

/// These run the steps of their names, for a multiple of lane_group lanes.
void look_up(const Step& step, const Frame& frame, int lanes, float* workspace);
void look_up_four(const Step* steps, const Frame& frame, int lanes, float* workspace);

/// This one takes the number of rows, as it spares the work for some of the lanes past them.
void mean_of_bins(const Step& step, const Frame& frame, int rows, float* workspace);

}  // namespace amble::kernels

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "amble/tensor.h"
#include "kernels/instruction_set.h"

// The interpreter of row programs. Rows are the SIMD lanes, so one step's dispatch is shared by
// up to `lane_count` rows.
namespace amble::kernels {

inline constexpr int lane_count = 64;

/// Lanes are processed in whole groups of this many, which is the floats in a vector of AVX2.
inline constexpr int lane_group = 8;

/// A place in the workspace: a register of lane_count floats, or a constant that is repeated
/// lane_group times.
struct Operand {
  std::int32_t place = 0;
  std::int32_t lane_mask = 0;  ///< All ones for a register, 0 for a constant.
};

enum class StepKind : std::uint8_t {
  compute,       ///< out = op(a, b, c)
  by_row,        ///< out = the 32 bits at data[row]
  broadcast,     ///< out = reduced[offset]
  fetch_word,    ///< out = the four bytes at tensor + a + offset
  append_byte,   ///< out = b << 8 | the byte at tensor + a + offset
  look_up,       ///< out = what the CodeTable `data` gives for the byte at tensor + a + offset
  look_up_four,  ///< This step and the next three, which are look_ups with the same tensor, a, data
  mean_of_bins,  ///< out = the mean of the Bins `data`, whose codes lie from tensor + a + offset
  sum,           ///< out = c + the a * b of this step and of the `offset` steps after it, in turn
  weighted_sum,  ///< The same, where each a is a constant and each b a register
  dequantize,    ///< out = (the `type` at byte `offset` of the word a - zero_point) * scale
};

struct Step {
  StepKind kind = StepKind::compute;
  Op op = Op::add;
  ElementType type = ElementType::int8;
  /// For a load: neighbouring rows may be neighbours in memory, and can then be read as one vector.
  bool may_adjoin = false;
  bool plain = false;  ///< For a look_up: `data` holds what dequantize would give.
  std::int32_t out = 0;
  Operand a;
  Operand b;
  Operand c;
  std::int32_t tensor = 0;
  std::int32_t offset = 0;
  float zero_point = 0;
  float scale = 1;
  const void* data = nullptr;
};

/// What a program reads of one frame.
struct Frame {
  std::span<const std::byte* const> tensors;
  std::span<const float> reduced;
};

/// Runs `steps` for 1 to lane_count rows. Lanes past the last row hold anything afterwards.
void run_steps(std::span<const Step> steps, const Frame& frame, std::span<const std::int32_t> rows,
               float* workspace);

/// The same for the lane_count rows from `first` on.
void run_steps_from(std::span<const Step> steps, const Frame& frame, std::int32_t first,
                    float* workspace);

/// Registers of a workspace: the lanes of column k start at values + places[k].
struct Columns {
  const float* values = nullptr;
  std::span<const std::int32_t> places;
};

/// For each of `lanes` lanes, finds the first column with the highest value, ignoring NaN, and
/// multiplies that value by `factor` unless it is null. Returns a bit for each lane whose result
/// is above `threshold`. All arrays have lane_count entries.
std::uint64_t best_columns(const Columns& columns, const float* factor, int lanes, float threshold,
                           float* scores, std::int32_t* indices);

}  // namespace amble::kernels

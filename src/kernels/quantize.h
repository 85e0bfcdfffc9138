#pragma once

#include <cstddef>
#include <cstdint>

#include "amble/tensor.h"

// Dense runs of codes to and from float32, for the types up to float32. Neither side needs any
// alignment, and the two must not overlap.
namespace amble::kernels {

/// One scale and zero point for a whole run or, if `varies`, a pair for each of its elements.
struct RunScale {
  const float* scales = nullptr;
  const std::int32_t* zero_points = nullptr;
  bool varies = false;
};

/// value = float(code - zero_point) * scale
void dequantize_run(ElementType type, const std::byte* codes, std::int64_t count,
                    const RunScale& scale, std::byte* values);

/// code = value / scale + zero_point. For integer types the quotient is rounded, ties to even,
/// NaN counts as 0, and the code saturates.
void quantize_run(ElementType type, const std::byte* values, std::int64_t count,
                  const RunScale& scale, std::byte* codes);

}  // namespace amble::kernels

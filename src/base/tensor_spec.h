#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "amble/tensor.h"

namespace amble {

/// Returns the description with an explicit layout and as many zero points as scales, after
/// checking that the scales are usable, that the regions cover the tensor once, and that every
/// element lies inside the buffer. Kernels rely on this, so call it on all that comes from outside.
AMBLE_INTERNAL TensorSpec checked(TensorSpec spec);

/// The part of a checked tensor with begin <= index < end on each axis, in the same bytes.
AMBLE_INTERNAL TensorSpec sliced(const TensorSpec& spec, const Shape& begin, const Shape& end);

/// The bytes from one sample of a checked tensor to the next. Throws unless it is one distance.
AMBLE_INTERNAL std::int64_t sample_stride(const TensorSpec& spec);

/// The buffers behind a list of tensors, in the order of their first tensor.
struct BufferMap {
  std::vector<std::int64_t> sizes;
  std::vector<int> buffer_of_tensor;
};
AMBLE_INTERNAL BufferMap map_buffers(std::span<const TensorSpec> tensors);

/// Throws, naming the tensor, if a buffer of `size` bytes is too small for it.
AMBLE_INTERNAL void require_buffer(const TensorSpec& spec, std::size_t size);

/// As "'name' (int8 1x80x20x20)".
AMBLE_INTERNAL std::string describe(const TensorSpec& spec);

}  // namespace amble

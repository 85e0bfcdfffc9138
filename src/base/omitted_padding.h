#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "amble/tensor.h"

// A description that leaves out a runtime's padding reads the wrong bytes, and nothing crashes.
// What gives it away is a buffer of just the size that the padding would make it.
namespace amble {

/// A way in which a runtime may have padded a buffer that is described without it: the buffer is a
/// row of runs, each of `described` bytes and then padding up to `padded` bytes.
struct OmittedPadding {
  std::int64_t described = 1;
  std::int64_t padded = 1;

  std::int64_t padded_size(const TensorSpec& spec) const {
    return spec.layout.bytes / described * padded;
  }
};

/// The alignments that runtimes use are the powers of two up to this.
inline constexpr std::int64_t largest_alignment = 256;

/// What rounding up one axis of a checked tensor to a multiple of `alignment` would do. The axis
/// one past the last stands for the whole plane of pixels. Nothing if that would add no byte.
AMBLE_INTERNAL std::optional<OmittedPadding> omitted_padding(const TensorSpec& spec,
                                                             std::size_t axis,
                                                             std::int64_t alignment);

/// Throws if a buffer of `size` bytes, which is enough for the checked tensor, has just the
/// size of a wider type or of padding between its elements. Any other surplus is taken to follow
/// the tensor. It allocates nothing unless it throws.
AMBLE_INTERNAL void require_harmless_surplus(const TensorSpec& spec, std::int64_t size);

}  // namespace amble

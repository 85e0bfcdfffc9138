#pragma once

#include <cstddef>

#include "amble/tensor.h"

// The engine behind amble/convert.h. Descriptions are checked and buffers large enough, so nothing
// here throws or allocates.
namespace amble::host {

/// Copies every element between two descriptions of one shape, keeping its real value. It writes
/// no padding.
AMBLE_INTERNAL void transfer(const TensorSpec& from, const std::byte* source, const TensorSpec& to,
                             std::byte* destination);

/// Whether the tensor has a buffer of its own in which some bytes hold no element.
bool owns_padding(const TensorSpec& spec);

/// Fills `bytes` with the code nearest to the value 0, that of the first channel where channels
/// differ. A tensor stored in byte planes gets zero bytes.
void fill_with_zero_code(const TensorSpec& spec, MutableBytes bytes);

}  // namespace amble::host

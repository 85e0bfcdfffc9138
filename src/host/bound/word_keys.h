#pragma once

#include <cstdint>

#include "amble/tensor.h"

// A gate looks at an 8-bit key of each element. Usually that is its most significant byte, but
// int32 codes are mostly small. Their key numbers one of 256 ranges, which widen away from 0.
namespace amble {

/// Whether the elements of a checked tensor are int32 words, all on multiples of four bytes.
bool has_word_keys(const TensorSpec& spec);

/// The lowest code with a key of 0 to 255. For 256 it is one past the highest code.
std::int64_t lowest_word(int key);

}  // namespace amble

#pragma once

#include <cstdint>

#include "amble/tensor.h"

// A gate sorts the values of an element into 256 groups, and calls the number of a value's group
// its key. For most types the key is the most significant byte. That would tell little about int32
// codes, which are mostly small: that byte is nearly always 0 or 255. So they get "word keys",
// which number 256 ranges of codes that are narrow near 0 and grow wider away from it.
namespace amble::host {

/// Whether the elements of a checked tensor are int32 words, all on multiples of four bytes.
bool has_word_keys(const TensorSpec& spec);

/// The lowest code with a key of 0 to 255. For 256 it is one past the highest code.
std::int64_t lowest_word(int key);

}  // namespace amble::host

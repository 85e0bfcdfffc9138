#pragma once

#include <cstddef>
#include <cstdint>

namespace amble::bench {

/// The least that a decoder must do: reads the whole vectors that cover `length` bytes of each row,
/// for a multiple of four rows, and returns the highest byte.
std::int8_t read_rows(const std::byte* first, std::size_t rows, std::size_t stride,
                      std::size_t length);

}  // namespace amble::bench

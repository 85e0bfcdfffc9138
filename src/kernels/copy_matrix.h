#pragma once

#include <cstddef>
#include <cstdint>

namespace amble::kernels {

/// Element (row, column) lies at data + row * row_stride + column * column_stride.
template <typename Byte>
struct Matrix {
  Byte* data = nullptr;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  Byte* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// Copies elements of `size` bytes (1, 2, 4 or 8) between matrices that do not overlap. Plain
/// copies, transposes, and the interleaving of two to four rows of bytes run in SIMD.
void copy_matrix(int size, std::int64_t rows, std::int64_t columns, Matrix<const std::byte> from,
                 Matrix<std::byte> to);

}  // namespace amble::kernels

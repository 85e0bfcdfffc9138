#include "kernels/copy_matrix.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy_matrix.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using From = Matrix<const std::byte>;
using To = Matrix<std::byte>;
using Bytes16 = hn::Full128<std::uint8_t>;
using Bytes = hn::ScalableTag<std::uint8_t>;
constexpr std::int64_t vector_bytes = hn::MaxLanes(Bytes());

const std::uint8_t* raw(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}

std::uint8_t* raw(std::byte* bytes) {
  return reinterpret_cast<std::uint8_t*>(bytes);
}

// Transposes a square whose source columns and target rows are each one vector. A perfect shuffle,
// done log2(side) times, is a transpose. Columns of `from` after `last` repeat that one.
template <typename T>
HWY_INLINE void transpose_square(From from, To to, int last = 15) {
  constexpr int side = 16 / sizeof(T);
  const hn::Full128<T> d;
  hn::Vec<decltype(d)> lines[side];
  hn::Vec<decltype(d)> shuffled[side];
  HWY_UNROLL(16)
  for (int i = 0; i < side; ++i) {
    lines[i] = hn::BitCast(d, hn::LoadU(Bytes16(), raw(from.at(0, std::min(i, last)))));
  }
  HWY_UNROLL(4)
  for (int span = 1; span < side; span *= 2) {
    HWY_UNROLL(8)
    for (int i = 0; i < side / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + side / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + side / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < side; ++i) lines[i] = shuffled[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < side; ++i) {
    hn::StoreU(hn::BitCast(Bytes16(), lines[i]), Bytes16(), raw(to.at(i, 0)));
  }
}

// The last square on each axis overlaps the one before it.
template <typename T>
void transpose(std::int64_t rows, std::int64_t columns, From from, To to) {
  constexpr int side = 16 / sizeof(T);
  for (std::int64_t row = 0; row < rows; row += side) {
    const std::int64_t top = std::min(row, rows - side);
    for (std::int64_t column = 0; column < columns; column += side) {
      const std::int64_t left = std::min(column, columns - side);
      transpose_square<T>(from.from(top, left), to.from(top, left));
    }
  }
}

// For at least 16 rows of Piece to 2 * Piece bytes, each of which is stored as two pieces.
template <int Piece>
void transpose_narrow(std::int64_t rows, int columns, From from, To to) {
  std::byte square[16][16];
  for (std::int64_t row = 0; row < rows; row += 16) {
    const std::int64_t top = std::min(row, rows - 16);
    transpose_square<std::uint8_t>(from.from(top, 0), {square[0], 16, 1}, columns - 1);
    HWY_UNROLL(16)
    for (int i = 0; i < 16; ++i) {
      std::byte* out = to.at(top + i, 0);
      std::memcpy(out, square[i], Piece);
      std::memcpy(out + columns - Piece, square[i] + columns - Piece, Piece);
    }
  }
}

// Weaves two to four source columns of at least 16 bytes into dense rows.
void interleave(std::int64_t rows, std::int64_t columns, From from, To to) {
  const Bytes16 d;
  for (std::int64_t row = 0; row < rows; row += 16) {
    const std::int64_t top = std::min(row, rows - 16);
    const auto a = hn::LoadU(d, raw(from.at(top, 0)));
    const auto b = hn::LoadU(d, raw(from.at(top, 1)));
    const auto last = hn::LoadU(d, raw(from.at(top, columns - 1)));
    std::uint8_t* out = raw(to.at(top, 0));
    if (columns == 2) {
      hn::StoreInterleaved2(a, b, d, out);
    } else if (columns == 3) {
      hn::StoreInterleaved3(a, b, last, d, out);
    } else {
      hn::StoreInterleaved4(a, b, hn::LoadU(d, raw(from.at(top, 2))), last, d, out);
    }
  }
}

// The inverse: dense source columns of two to four bytes, into target rows of at least a vector.
void deinterleave(std::int64_t rows, std::int64_t columns, From from, To to) {
  const Bytes d;
  hn::Vec<Bytes> lines[4];
  for (std::int64_t column = 0; column < columns; column += vector_bytes) {
    const std::int64_t left = std::min(column, columns - vector_bytes);
    const std::uint8_t* in = raw(from.at(0, left));
    if (rows == 2) {
      hn::LoadInterleaved2(d, in, lines[0], lines[1]);
    } else if (rows == 3) {
      hn::LoadInterleaved3(d, in, lines[0], lines[1], lines[2]);
    } else {
      hn::LoadInterleaved4(d, in, lines[0], lines[1], lines[2], lines[3]);
    }
    for (int row = 0; row < rows; ++row) hn::StoreU(lines[row], d, raw(to.at(row, left)));
  }
}

template <typename T>
void copy_singly(std::int64_t rows, std::int64_t columns, From from, To to) {
  if (columns < 8 && rows > columns) {
    copy_singly<T>(columns, rows, from.transposed(), to.transposed());
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      std::memcpy(to.at(row, column), from.at(row, column), sizeof(T));
    }
  }
}

template <typename T>
void copy_elements(std::int64_t rows, std::int64_t columns, From from, To to) {
  constexpr std::int64_t size = sizeof(T);
  const bool dense_rows = to.column_stride == size;
  const bool crosses = dense_rows && from.row_stride == size;
  const bool weaves = crosses && size == 1 && std::min(rows, columns) >= 2;
  if (dense_rows && from.column_stride == size && columns > 4) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::memcpy(to.at(row, 0), from.at(row, 0), columns * size);
    }
  } else if (crosses && std::min(rows, columns) * size >= 16) {
    transpose<T>(rows, columns, from, to);
  } else if (weaves && columns <= 4 && rows >= 16 && to.row_stride == columns) {
    interleave(rows, columns, from, to);
  } else if (weaves && rows <= 4 && columns >= vector_bytes && from.column_stride == rows) {
    deinterleave(rows, columns, from, to);
  } else if (weaves && rows >= 16 && columns >= 4) {
    (columns >= 8 ? transpose_narrow<8> : transpose_narrow<4>)(rows, columns, from, to);
  } else {
    copy_singly<T>(rows, columns, from, to);
  }
}

void copy_matrix(int size, std::int64_t rows, std::int64_t columns, From from, To to) {
  if (to.row_stride == size && to.column_stride != size) {
    std::swap(rows, columns);
    from = from.transposed();
    to = to.transposed();
  }
  if (size == 1) {
    copy_elements<std::uint8_t>(rows, columns, from, to);
  } else if (size == 2) {
    copy_elements<std::uint16_t>(rows, columns, from, to);
  } else if (size == 4) {
    copy_elements<std::uint32_t>(rows, columns, from, to);
  } else {
    copy_elements<std::uint64_t>(rows, columns, from, to);
  }
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(copy_matrix);

void copy_matrix(int size, std::int64_t rows, std::int64_t columns, Matrix<const std::byte> from,
                 Matrix<std::byte> to) {
  HWY_DYNAMIC_DISPATCH(copy_matrix)(size, rows, columns, from, to);
}

}  // namespace amble::kernels
#endif

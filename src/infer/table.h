#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "amble/tensor.h"

namespace amble::infer {

/// An output seen as rows and columns. On any other axis, it takes the first index.
struct Table {
  std::string name;
  Shape shape;
  int row_axis = 1;
  int column_axis = -1;  ///< -1 for a single column that has no axis.

  std::int64_t rows() const { return shape[row_axis]; }
  int columns() const { return column_axis < 0 ? 1 : static_cast<int>(shape[column_axis]); }

  /// The selector of the columns from `begin` up to `end`, such as "out[0, *, 0:4]".
  std::string select(int begin, int end) const;
};

/// The ways to see an output as a table, with the longer axis as the rows first. `batch` is the
/// number of photos in one run. There is none if the output has more than two long axes.
std::vector<Table> tables_in(const std::string& name, const Shape& shape, std::int64_t batch);

}  // namespace amble::infer

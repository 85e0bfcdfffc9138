#pragma once

#include <optional>
#include <vector>

#include "infer/head/grids.h"
#include "infer/head/views.h"

namespace amble::infer {

/// The most boxes that a search for a head expects one cell to predict.
constexpr int most_boxes_per_cell = 9;

/// A way in which a model's outputs cover some grids, before anything is known of their columns.
struct Arrangement {
  /// Their `boxes` are the fewest that the shapes allow. Unless an output has a row for each box,
  /// the true numbers may be a multiple of them.
  std::vector<Grid> grids;
  std::vector<std::vector<GridPart>> parts;  ///< By kind of output, then by grid.
  std::optional<int> image;                  ///< An output on no grid: perhaps mask prototypes.

  /// Set if an output has a row for each box of a cell.
  std::optional<HeadRows> rows() const;
};

/// The arrangements that the shapes allow. Strides are neighbouring powers of two. With `views`,
/// only the few are kept under which neighbouring cells hold the most similar values, best first.
std::vector<Arrangement> find_arrangements(const std::vector<TensorSpec>& outputs, Size input_size,
                                           const std::vector<View>& views);

}  // namespace amble::infer

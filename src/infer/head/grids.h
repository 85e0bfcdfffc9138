#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "amble/geometry.h"
#include "amble/head.h"
#include "amble/tensor.h"

// Where the cells of a head's grids lie in its outputs.
namespace amble::infer {

struct Grid {
  int stride = 0;
  int width = 0;  ///< In cells.
  int height = 0;
  int boxes = 1;  ///< For each cell.

  std::int64_t cells() const { return std::int64_t{width} * height; }
};

/// The grid that covers the input at this stride.
Grid grid_at(int stride, Size input_size);

/// The index in a list of anchors, which starts at the finest grid, of this grid's first pair.
int first_anchor(const std::vector<Grid>& grids, const Grid& grid);

/// The number of anchors that the grids need: one for each box of a cell, on each grid.
int anchor_count(const std::vector<Grid>& grids);

/// An output seen as [before, rows, after], where only the middle axis runs over cells. For
/// example, 1x80x20x20 may be [80, 400, 1], and 1x3x20x20x85 may be [3, 400, 85].
struct RowAxis {
  std::int64_t before = 1;
  std::int64_t rows = 1;
  std::int64_t after = 1;
  Size plane;  ///< If the rows are two axes of the output, their extents. Otherwise empty.

  bool is_plane() const { return plane.width > 0; }
  bool is_plane_of(const Grid& grid) const { return plane == Size{grid.width, grid.height}; }
  std::int64_t row_length() const { return before * after; }

  /// Nothing if the order makes no difference.
  std::optional<bool> channels_last() const;

  bool operator==(const RowAxis&) const = default;
};

/// Every way to take one axis of the shape, or two neighbouring axes, as the rows.
std::vector<RowAxis> row_axes(const Shape& shape);

/// The rows of one output that belong to one grid.
struct GridPart {
  int output = 0;
  RowAxis axis;
  std::int64_t first_row = 0;
  int rows_per_cell = 1;
  HeadRows order = HeadRows::by_cell;

  /// The values of a cell are those of its rows, one row after the other.
  std::int64_t values_per_cell() const { return rows_per_cell * axis.row_length(); }

  /// The row-major index in the output of one value of one cell.
  std::int64_t index(const Grid& grid, std::int64_t cell, std::int64_t value) const;

  bool operator==(const GridPart&) const = default;
};

using PartsByGrid = std::map<int, GridPart>;

/// The ways in which the rows of `whole` can be the cells of one grid, or of all grids in turn,
/// with a row for each cell or for each box.
std::vector<PartsByGrid> cut_into_grids(const GridPart& whole, const std::vector<Grid>& grids);

}  // namespace amble::infer

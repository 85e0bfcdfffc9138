#include "infer/head/grids.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/limits.h"
#include "base/shape.h"

namespace amble::infer {

Grid grid_at(int stride, Size input_size) {
  return {.stride = stride,
          .width = static_cast<int>(divide_up(input_size.width, stride)),
          .height = static_cast<int>(divide_up(input_size.height, stride))};
}

std::optional<bool> RowAxis::channels_last() const {
  if (rows == 1 || row_length() == 1) return std::nullopt;
  return after > 1;
}

std::vector<RowAxis> row_axes(const Shape& shape) {
  std::vector<RowAxis> axes;
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; })) return axes;
  const auto product = [&](std::size_t first, std::size_t last) {
    return std::accumulate(shape.begin() + first, shape.begin() + last, std::int64_t{1},
                           std::multiplies());
  };
  const auto add = [&](std::size_t first, std::size_t last, Size plane) {
    RowAxis axis{product(0, first), product(first, last), product(last, shape.size()), plane};
    if (axis.rows == 1) axis = {1, 1, axis.row_length(), plane};
    if (std::ranges::find(axes, axis) == axes.end()) axes.push_back(axis);
  };
  for (std::size_t i = 0; i < shape.size(); ++i) {
    // An axis of 1 is a batch or a single column, unless it is half of a plane of one cell.
    if (shape[i] > 1) add(i, i + 1, {});
    if (shape.size() < 3 || i + 1 == shape.size()) continue;
    if (std::max(shape[i], shape[i + 1]) > limits::image_side) continue;
    add(i, i + 2, {static_cast<int>(shape[i + 1]), static_cast<int>(shape[i])});
  }
  return axes;
}

std::int64_t GridPart::index(const Grid& grid, std::int64_t cell, std::int64_t value) const {
  const std::int64_t box = value / axis.row_length();
  const std::int64_t column = value % axis.row_length();
  const std::int64_t row = first_row + (order == HeadRows::by_cell ? cell * rows_per_cell + box
                                                                   : box * grid.cells() + cell);
  return (column / axis.after * axis.rows + row) * axis.after + column % axis.after;
}

int first_anchor(const std::vector<Grid>& grids, const Grid& grid) {
  int first = 0;
  for (const Grid& other : grids) first += other.stride < grid.stride ? other.boxes : 0;
  return first;
}

int anchor_count(const std::vector<Grid>& grids) {
  int count = 0;
  for (const Grid& grid : grids) count += grid.boxes;
  return count;
}

std::vector<PartsByGrid> cut_into_grids(const GridPart& whole, const std::vector<Grid>& grids) {
  std::vector<PartsByGrid> found;
  const RowAxis& axis = whole.axis;
  const bool several_boxes = anchor_count(grids) > std::ssize(grids);
  for (const bool row_for_each_box : {false, true}) {
    if (row_for_each_box && (axis.is_plane() || !several_boxes)) break;
    PartsByGrid in_turn;
    std::int64_t rows = 0;
    for (int g = 0; g < std::ssize(grids); ++g) {
      GridPart part = whole;
      part.rows_per_cell = row_for_each_box ? grids[g].boxes : 1;
      const std::int64_t own_rows = grids[g].cells() * part.rows_per_cell;
      const bool alone = axis.is_plane() ? axis.is_plane_of(grids[g]) : axis.rows == own_rows;
      if (alone && (!row_for_each_box || part.rows_per_cell > 1)) found.push_back({{g, part}});
      part.first_row = rows;
      in_turn[g] = part;
      rows += own_rows;
    }
    if (grids.size() > 1 && !axis.is_plane() && axis.rows == rows) found.push_back(in_turn);
  }
  return found;
}

}  // namespace amble::infer

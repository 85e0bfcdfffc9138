#include "infer/head/raw_table.h"

#include <algorithm>
#include <cmath>

namespace amble::infer {
namespace {

Slicing with_boxes(const Arrangement& arrangement, int times) {
  Slicing slicing{arrangement.grids};
  for (Grid& grid : slicing.grids) grid.boxes *= times;
  return slicing;
}

}  // namespace

std::vector<Slicing> possible_slicings(const Arrangement& arrangement) {
  std::vector<int> widths;
  widths.reserve(arrangement.parts.size());
  for (const std::vector<GridPart>& parts : arrangement.parts) {
    widths.push_back(static_cast<int>(parts[0].values_per_cell() / arrangement.grids[0].boxes));
  }
  const int base = std::ranges::max(arrangement.grids, {}, &Grid::boxes).boxes;
  std::vector<Slicing> slicings;
  for (int times = 1; times * base <= most_boxes_per_cell; ++times) {
    if (times > 1 && arrangement.rows()) break;
    // Each box has columns of its own, or the boxes share one kind of output, their classes.
    for (int shared = -1; shared < (times > 1 && base == 1 ? std::ssize(widths) : 0); ++shared) {
      Slicing slicing = with_boxes(arrangement, times);
      for (int kind = 0; kind < std::ssize(widths); ++kind) {
        const int each = widths[kind] / times;
        if (kind == shared) {
          slicing.blocks.push_back({kind, 0, widths[kind], 0});
        } else if (widths[kind] % times == 0) {
          slicing.blocks.push_back({kind, 0, each, each});
        }
      }
      const bool complete = slicing.blocks.size() == widths.size();
      if (complete && (shared < 0 || widths.size() > 1)) slicings.push_back(std::move(slicing));
    }
    // Or one output has all the boxes, then all their objectnesses, then the shared classes.
    if (times > 1 && base == 1 && widths.size() == 1 && widths[0] > 5 * times) {
      slicings.push_back(with_boxes(arrangement, times));
      slicings.back().blocks = {
          {0, 0, 4, 4}, {0, 4 * times, 1, 1}, {0, 5 * times, widths[0] - 5 * times, 0}};
    }
  }
  std::ranges::reverse(slicings);
  return slicings;
}

RawTable::RawTable(const Arrangement& arrangement, Slicing slicing, const std::vector<View>& views)
    : slicing_(std::move(slicing)), views_(views) {
  for (int b = 0; b < std::ssize(blocks()); ++b) {
    const ColumnBlock& block = blocks()[b];
    for (int i = 0; i < block.count; ++i) {
      Column column{.block = b};
      column.lanes.resize(grids().size());
      for (std::size_t g = 0; g < grids().size(); ++g) {
        const GridPart& part = arrangement.parts[block.kind][g];
        for (int box = 0; box < grids()[g].boxes; ++box) {
          const int value = block.first + box * block.step + i;
          const std::int64_t first = part.index(grids()[g], 0, value);
          column.lanes[g].push_back({part.output, first, part.index(grids()[g], 1, value) - first});
        }
      }
      columns_.push_back(std::move(column));
    }
  }
  take_sample();
  for (int column = 0; column < columns(); ++column) describe(column);
}

void RawTable::take_sample() {
  constexpr int sampled_rows = 400;
  // Multiples of the golden ratio spread evenly, and fall in step with no grid.
  constexpr double golden = 0.6180339887498949;
  std::int64_t rows = 0;
  for (const Grid& grid : grids()) rows += grid.cells() * grid.boxes;
  sample_.reserve(sampled_rows);
  for (int i = 0; i < sampled_rows; ++i) {
    auto index = static_cast<std::int64_t>(std::fmod(i * golden, 1) * static_cast<double>(rows));
    int g = 0;
    while (index >= grids()[g].cells() * grids()[g].boxes) {
      index -= grids()[g].cells() * grids()[g].boxes;
      ++g;
    }
    const std::int64_t cells = grids()[g].cells();
    sample_.push_back({i % static_cast<int>(views_.size()), g, static_cast<int>(index / cells),
                       static_cast<int>(index % cells)});
  }
}

void RawTable::describe(int column) {
  std::vector<float> values;
  values.reserve(sample_.size());
  for (const RawRow& row : sample_) values.push_back(at(row, column));
  std::sort(values.data(), values.data() + values.size());
  Column& facts = columns_[column];
  facts.median = values[values.size() / 2];
  facts.bounded = values.front() >= 0 && values.back() <= 1.001F;
  // Four in five are below a probability of 0.15, whose logit is -1.73.
  facts.quiet = values[values.size() * 4 / 5] < (facts.bounded ? 0.15F : -1.73F);
}

bool RawTable::in_one_block(int first, int count) const {
  return first >= 0 && first + count <= columns() && block_of(first) == block_of(first + count - 1);
}

float RawTable::at(const RawRow& row, int column) const {
  const Lane& lane = columns_[column].lanes[row.grid][row.box];
  return views_[row.view].outputs[lane.output][lane.first + row.cell * lane.step];
}

double RawTable::as_probability(double value, int column) const {
  return is_bounded(column) ? value : 1 / (1 + std::exp(-value));
}

std::vector<RawRow> RawTable::all_rows() const {
  std::vector<RawRow> rows;
  for (int view = 0; view < std::ssize(views_); ++view) {
    for (int g = 0; g < std::ssize(grids()); ++g) {
      for (int box = 0; box < grids()[g].boxes; ++box) {
        for (int cell = 0; cell < grids()[g].cells(); ++cell) rows.push_back({view, g, box, cell});
      }
    }
  }
  return rows;
}

std::vector<RawRow> RawTable::rows_above(int column, double least) const {
  const double threshold = is_bounded(column) ? least : std::log(least / (1 - least));
  std::vector<RawRow> rows;
  for (int view = 0; view < std::ssize(views_); ++view) {
    for (int g = 0; g < std::ssize(grids()); ++g) {
      const std::int64_t cells = grids()[g].cells();
      for (int box = 0; box < grids()[g].boxes; ++box) {
        const Lane& lane = columns_[column].lanes[g][box];
        const float* values = views_[view].outputs[lane.output].data() + lane.first;
        for (int cell = 0; cell < cells; ++cell) {
          if (values[cell * lane.step] > threshold) rows.push_back({view, g, box, cell});
        }
      }
    }
  }
  return rows;
}

std::vector<Neighbours> RawTable::neighbours(const std::vector<RawRow>& rows,
                                             std::size_t most) const {
  std::vector<Neighbours> pairs;
  for (const RawRow& row : thinned(rows, 8 * most)) {
    const int width = grids()[row.grid].width;
    for (const int step : {1, width}) {
      if (step == 1 && (row.cell + 1) % width == 0) continue;
      const RawRow next{row.view, row.grid, row.box, row.cell + step};
      if (std::ranges::binary_search(rows, next)) pairs.emplace_back(row, next);
    }
  }
  return thinned(std::move(pairs), most);
}

bool RawTable::are_solitary(const std::vector<RawRow>& rows) const {
  constexpr std::size_t most_rows = 400;
  return rows.size() <= most_rows && neighbours(rows, most_rows).size() * 3 < rows.size();
}

std::vector<RawRow> RawTable::around(const RawRow& row) const {
  const Grid& grid = grids()[row.grid];
  std::vector<RawRow> rows;
  for (const int step : {-grid.width, -1, 0, 1, grid.width}) {
    const int cell = row.cell + step;
    const bool wraps = std::abs(step) == 1 && cell / grid.width != row.cell / grid.width;
    if (cell >= 0 && cell < grid.cells() && !wraps) {
      rows.push_back({row.view, row.grid, row.box, cell});
    }
  }
  return rows;
}

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  double* place = values.data() + std::lround(share * (std::ssize(values) - 1));
  std::nth_element(values.data(), place, values.data() + values.size());
  return *place;
}

}  // namespace amble::infer

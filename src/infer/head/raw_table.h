#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "infer/head/find_grids.h"
#include "infer/head/views.h"

namespace amble::infer {

/// One box of one cell of one grid, in one view.
struct RawRow {
  int view = 0;
  int grid = 0;
  int box = 0;
  int cell = 0;

  auto operator<=>(const RawRow&) const = default;
};

/// Rows in neighbouring cells. The second is to the right of the first, or below it.
using Neighbours = std::pair<RawRow, RawRow>;

/// Columns that lie side by side in one kind of output. Box b of a cell finds them at
/// first + b * step among the cell's values, so a step of 0 means that the boxes share them.
struct ColumnBlock {
  int kind = 0;
  int first = 0;
  int count = 0;
  int step = 0;
};

/// A way to share out the values of a cell among its boxes.
struct Slicing {
  std::vector<Grid> grids;
  std::vector<ColumnBlock> blocks;
};

/// Every slicing that the widths of the outputs allow, those with the most boxes first.
std::vector<Slicing> possible_slicings(const Arrangement& arrangement);

/// The raw values of some views as a table, with the columns of all blocks side by side. It borrows
/// the views.
class RawTable {
 public:
  RawTable(const Arrangement& arrangement, Slicing slicing, const std::vector<View>& views);

  const std::vector<Grid>& grids() const { return slicing_.grids; }
  const std::vector<ColumnBlock>& blocks() const { return slicing_.blocks; }
  const std::vector<View>& views() const { return views_; }
  int columns() const { return static_cast<int>(columns_.size()); }
  int block_of(int column) const { return columns_[column].block; }

  /// Whether all `count` columns from `first` on exist and lie in one block.
  bool in_one_block(int first, int count) const;

  float at(const RawRow& row, int column) const;

  /// A few hundred rows, spread evenly. Nearly all of them are background.
  const std::vector<RawRow>& sample() const { return sample_; }
  std::vector<RawRow> all_rows() const;

  /// The column's median probability in the sample.
  double resting(int column) const { return as_probability(columns_[column].median, column); }

  /// Whether the column stays between 0 and 1 in the sample.
  bool is_bounded(int column) const { return columns_[column].bounded; }

  /// The value as a probability: as it is if the column is bounded, and otherwise as a logit.
  double probability(const RawRow& row, int column) const {
    return as_probability(at(row, column), column);
  }

  /// Whether the column's probability is low nearly everywhere, as a score's is.
  bool is_quiet(int column) const { return columns_[column].quiet; }

  /// The rows whose probability in this column is above `least`, sorted.
  std::vector<RawRow> rows_above(int column, double least) const;

  /// The pairs of neighbours among sorted rows, thinned out evenly to `most`.
  std::vector<Neighbours> neighbours(const std::vector<RawRow>& rows, std::size_t most) const;

  /// Some heads are trained to fire in just one cell of an object, although the cells beside it
  /// give its box as well. This tells whether the sorted rows come from such a head.
  bool are_solitary(const std::vector<RawRow>& rows) const;

  /// The row, and the same box of the up to four cells beside it.
  std::vector<RawRow> around(const RawRow& row) const;

 private:
  // Where the cells of one box of one grid have a column.
  struct Lane {
    int output = 0;
    std::int64_t first = 0;
    std::int64_t step = 0;
  };
  struct Column {
    int block = 0;
    std::vector<std::vector<Lane>> lanes;  // By grid, then by box.
    float median = 0;
    bool bounded = false;
    bool quiet = false;
  };

  double as_probability(double value, int column) const;
  void take_sample();
  void describe(int column);

  Slicing slicing_;
  const std::vector<View>& views_;
  std::vector<Column> columns_;
  std::vector<RawRow> sample_;
};

/// The value that this share of the values lies below. 0 if there are none.
double quantile(std::vector<double> values, double share);

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

/// At most `most` of the items, evenly spread.
template <typename Item>
std::vector<Item> thinned(std::vector<Item> items, std::size_t most) {
  if (items.size() <= most) return items;
  for (std::size_t i = 0; i < most; ++i) items[i] = items[i * items.size() / most];
  items.resize(most);
  return items;
}

}  // namespace amble::infer

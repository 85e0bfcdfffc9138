#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace amble {

/// How the box columns of a raw head describe a box. Each encoding has usual formulas, which
/// `Head::formulas` can replace.
enum class HeadEncoding {
  offsets,        ///< The centre as an offset from the cell, and the size in strides.
  anchors,        ///< The centre as an offset from the cell, and the size relative to an anchor.
  priors,         ///< Both the centre's offset and the size relative to an anchor.
  distances,      ///< The distances from the cell to the left, top, right and bottom sides.
  distributions,  ///< The same distances, each as a distribution over bins.
};

/// The order of a grid's rows, in an output that has a row for each box of each cell.
enum class HeadRows {
  by_cell,    ///< All the boxes of the first cell, then those of the second.
  by_anchor,  ///< The first box of every cell, then the second.
};

/// Says how to decode a detector whose outputs are raw: numbers for each cell of some grids, which
/// are not yet boxes. docs/reference/heads.md describes each field.
struct Head {
  HeadEncoding encoding = HeadEncoding::offsets;
  /// A grid for each. Where one output holds several grids, they are in this order.
  std::vector<int> strides;
  /// One number for all grids, or one for each. If empty, the anchors are shared out evenly.
  std::vector<int> boxes_per_cell;
  /// Widths and heights in input pixels, finest grid first.
  std::vector<float> anchors;
  /// An entry for each kind of output, such as "box 4, objectness 1, scores 80".
  std::vector<std::string> columns;
  /// For each entry of `columns`, the names of its outputs. Needed only where shapes do not tell.
  std::vector<std::vector<std::string>> outputs;
  /// By the quantity that they give, such as {"size", "exp(p) * stride"}.
  std::map<std::string, std::string> formulas;
  std::optional<HeadRows> rows;       ///< Needed only where a cell has several rows.
  std::optional<bool> channels_last;  ///< Needed only where shapes do not tell.
  bool y_first = false;               ///< Whether y comes before x in boxes and keypoints.

  bool operator==(const Head&) const = default;
};

}  // namespace amble

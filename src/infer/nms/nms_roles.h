#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "infer/nms/nms_ending.h"
#include "infer/nms/score_filters.h"

namespace amble::infer {

/// A NonMaxSuppression node with constant settings, on one sample.
struct NmsNode {
  const graph::Node* node = nullptr;
  std::int64_t rows = 0;
  std::int64_t classes = 0;
  std::int64_t max_per_class = 0;
  float conf = 0;
  float iou = 0;

  /// The scores that it ranks, as a column for each class.
  std::vector<TensorColumn> scores() const;
};

/// What each column of the outputs is, as indices into NmsEnding::columns.
struct ColumnRoles {
  int first_box_column = 0;
  BoxFormat box_format = BoxFormat::xyxy;
  int score = 0;
  std::optional<int> label;
  std::vector<int> others;  ///< The copies that are none of the above.
  /// The NMS compares only boxes of one class, by its own classes or by a shift.
  bool keeps_classes_apart = false;
  /// The score and the label are the maximum and the ArgMax of these columns. Empty if they are
  /// not.
  std::vector<TensorColumn> class_scores;
};

/// Traces the columns of the outputs together with the inputs of the NMS. The tracer gives equal
/// computations the same value, which shows which columns are the boxes and scores that the NMS
/// saw. Returns nothing unless those are found, and the filters of `unfiltered` only test that
/// score.
std::optional<ColumnRoles> find_column_roles(const UnfilteredGraph& unfiltered, const NmsNode& nms,
                                             std::span<const ResultColumn> columns,
                                             Size input_size);

}  // namespace amble::infer

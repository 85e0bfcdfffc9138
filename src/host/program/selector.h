#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "amble/task.h"
#include "host/program/row_program.h"

// What a task asks of a graph's outputs, as element indices.
namespace amble::host {

/// The elements that a selector picks from one output, as a table. The row-major index of a cell is
/// rows[row] + columns[column]. For "y[0, 4:6, *]" on 1x6x100, `rows` is 0, 1, ..., 99 and
/// `columns` is 400, 500.
struct Cells {
  std::string tensor;
  Pattern rows;
  Pattern columns;

  bool operator==(const Cells&) const = default;
};

/// Throws a bad_task Error if the task still has a `head`, which loading replaces with selectors,
/// or if it has a setting that its kind would ignore.
AMBLE_INTERNAL void require_selectors(const Task& task);

/// The cells of a detect task, by role. A role that the task does not use has no columns.
/// Throws a bad_task Error unless the selectors fit the outputs and each other.
AMBLE_INTERNAL ByRole<Cells> detection_cells(const Task& task,
                                             const std::vector<NamedShape>& outputs);

/// A tensor that a task reads whole. `sheet` has no values yet.
struct TensorCells {
  Cells cells;
  TensorSheet sheet;
};

/// A whole output, with its shortest axis as the columns.
AMBLE_INTERNAL TensorCells whole_tensor(const NamedShape& output);

/// The first sample of an NCHW or NHWC output, or of an NHW output as one channel, as a CHW sheet.
AMBLE_INTERNAL TensorCells image_tensor(const NamedShape& output, bool channels_last = false);

/// What the task reads besides detection rows: prototypes, class scores, a segmentation's scores
/// or labels, or for raw every output.
AMBLE_INTERNAL std::vector<TensorCells> tensor_cells(const Task& task,
                                                     const std::vector<NamedShape>& outputs);

/// Whether a segment task with scores in this many planes compares each plane with a threshold. If
/// not, the planes compete for each pixel.
inline bool planes_are_masks(const Task& task, std::int64_t planes) {
  return task.classes.empty() && (planes == 1 || task.independent_planes.value_or(false));
}

/// As "'a' (1x84x8400), 'b' (1x32x160x160)".
AMBLE_INTERNAL std::string describe(const std::vector<NamedShape>& ports);

}  // namespace amble::host

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "amble/task.h"
#include "host/program/row_program.h"

// What a task asks of a graph's outputs, as element indices.
namespace amble {

/// Rows by columns of one output. The row-major index of a cell is rows[row] + columns[column].
struct Cells {
  std::string tensor;
  Pattern rows;
  Pattern columns;

  bool operator==(const Cells&) const = default;
};

/// The cells of a detect task, by role. A role that the task does not use has no columns.
/// Throws a bad_task Error unless the selectors fit the outputs and each other.
AMBLE_INTERNAL ByRole<Cells> detection_cells(const Task& task, const std::vector<Port>& outputs);

/// A tensor that a task reads whole. `sheet` has no values yet.
struct TensorCells {
  Cells cells;
  TensorSheet sheet;
};

/// A whole output, with its shortest axis as the columns.
AMBLE_INTERNAL TensorCells whole_tensor(const Port& output);

/// The first sample of an NCHW output, or an NHW output as one channel, as a CHW sheet.
AMBLE_INTERNAL TensorCells image_tensor(const Port& output);

/// What the task reads besides detection rows: prototypes, class scores, a segmentation's scores
/// or labels, or for raw every output.
AMBLE_INTERNAL std::vector<TensorCells> tensor_cells(const Task& task,
                                                     const std::vector<Port>& outputs);

/// As "'a' (1x84x8400), 'b' (1x32x160x160)".
AMBLE_INTERNAL std::string describe(const std::vector<Port>& ports);

}  // namespace amble

#pragma once

#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "amble/tensor.h"
#include "graph/graph.h"

namespace amble::infer {

struct HeadTail {
  /// Normalised. Its inputs are float32, and have the names, shapes and order of the outputs.
  graph::Graph tail;
  /// An ordinary task over the tail's outputs, with selectors and no head.
  Task task;
  Size input_size;
};

/// Makes the tail that decodes `task.head`, which must be set. Of `outputs`, only the names and
/// shapes count; they hold one sample, and may come in any order, channels first or last. If
/// `input_size` is empty, it is derived from an output that has the shape of a grid. Throws a
/// bad_task Error if the head does not fit the outputs, or fits them in more than one way.
HeadTail make_head_tail(const Task& task, const std::vector<TensorSpec>& outputs, Size input_size);

}  // namespace amble::infer

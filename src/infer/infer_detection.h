#pragma once

#include <optional>
#include <vector>

#include "amble/task.h"
#include "graph/graph.h"

namespace amble::infer {

/// The detect task that the tail's metadata states, if it states one that fits the outputs.
std::optional<Task> stated_detection(const graph::Graph& tail);

/// A task from metadata, with its boxes and keypoints as the tail really computes them. Nothing if
/// the tail shows that the columns have other meanings.
std::optional<Task> overruled_by_graph(Task task, const graph::Graph& tail,
                                       const std::vector<TensorSpec>& tensors);

/// Whether the tail shows the format and the units of the boxes that `task` selects.
bool shows_boxes(const Task& task, const graph::Graph& tail,
                 const std::vector<TensorSpec>& tensors);

/// The units of the boxes that `task` selects, by the ranges of the quantized `tensors` that they
/// come from. Nothing where those do not bound them.
std::optional<BoxUnits> units_by_range(const Task& task, const graph::Graph& tail,
                                       const std::vector<TensorSpec>& tensors);

/// The detect task that follows from what the tail computes: which columns move with the grid and
/// which are probabilities. Nothing where that leaves a doubt.
std::optional<Task> traced_detection(const graph::Graph& tail,
                                     const std::vector<TensorSpec>& tensors);

}  // namespace amble::infer

#pragma once

#include <optional>
#include <vector>

#include "amble/task.h"
#include "graph/graph.h"
#include "host/program/row_program.h"

namespace amble {

/// The task for three outputs of chosen rows: corners, scores, and classes as integers.
std::optional<Task> three_lists(const std::vector<Port>& outputs);

/// The detect task that the tail's metadata states, if it states one that fits the outputs.
std::optional<Task> stated_detection(const Graph& tail);

/// The detect task that follows from what the tail computes: which columns move with the grid and
/// which are probabilities. Nothing where that leaves a doubt.
std::optional<Task> traced_detection(const Graph& tail, const std::vector<TensorSpec>& tensors);

}  // namespace amble

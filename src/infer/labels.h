#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/labels.h"
#include "amble/task.h"
#include "graph/graph.h"

namespace amble::infer {

/// Gives `task` its labels: the user's `given` ones, or else its own, or else those in the tail's
/// metadata. Gaps are filled with their class numbers. Throws a bad_task Error, with both counts,
/// if the labels do not fit the classes that the task reads from `tail`.
void settle_labels(Task& task, const graph::Graph& tail, const std::optional<Labels>& given);

/// The class names in the graph's metadata. Empty if it has none that can be read.
std::vector<std::string> labels_in_metadata(const graph::Graph& graph);

}  // namespace amble::infer

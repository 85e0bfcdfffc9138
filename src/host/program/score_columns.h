#pragma once

#include <vector>

#include "amble/task.h"
#include "host/program/builder.h"

namespace amble::host {

/// Turns the columns that a detect task selects into one probability for each class: applies the
/// task's activation to the scores and the objectness, and then drops the background's column.
AMBLE_INTERNAL void make_class_scores(const Task& task, Builder& builder,
                                      ByRole<std::vector<Value>>& columns);

}  // namespace amble::host

#pragma once

#include <map>
#include <string>

#include "amble/task.h"
#include "infer/head/find_head.h"
#include "infer/head/find_roles.h"

namespace amble::infer {

/// What the trial found, as the task that a user would write: it leaves out the formulas that the
/// encoding implies, and the names of outputs that their shapes identify. It has no labels.
Task state_head(const HeadTrial& trial, const Arrangement& arrangement, const RawTable& table,
                const Roles& roles, std::map<std::string, std::string> formulas);

/// The head of a task in words, such as "distances to four sides, on grids of stride 8, 16, 32,
/// with 80 classes".
std::string describe_head(const Task& task);

/// The task as JSON on one line.
std::string task_line(const Task& task);

}  // namespace amble::infer

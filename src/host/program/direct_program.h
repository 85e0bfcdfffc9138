#pragma once

#include <vector>

#include "host/program/row_program.h"

namespace amble {

/// Taps that leave an axis as it is.
AMBLE_INTERNAL std::vector<Tap> identity_taps(std::int64_t size);

/// The program of an empty tail: the task's selectors name its inputs.
RowProgram direct_program(const Task& task, const std::vector<Port>& tensors);

}  // namespace amble

#pragma once

#include <vector>

#include "host/program/row_program.h"

namespace amble::host {

/// Taps that leave an axis as it is.
AMBLE_INTERNAL std::vector<Tap> identity_taps(std::int64_t size);

/// The program for a task whose selectors name `tensors` themselves, with no tail in between.
RowProgram direct_program(const Task& task, const std::vector<NamedShape>& tensors);

}  // namespace amble::host

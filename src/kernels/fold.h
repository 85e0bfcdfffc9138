#pragma once

#include <span>

#include "kernels/instruction_set.h"

namespace amble::kernels {

/// Combines one or more terms with an operation of two operands. A sum is added in any order, and
/// stays precise however long it is.
float fold(Op op, std::span<const float> terms);

}  // namespace amble::kernels

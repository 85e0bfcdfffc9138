#pragma once

#include "compile/prepare/given_scales.h"

namespace amble::compiler {

/// Rounds each of the graph's computed values that is in `scales` to 16 bits: float16, bfloat16 or
/// int16. Integers span twice the range of the 8-bit scale. The values keep their names.
void insert_wide_rounding(graph::Graph& graph, const Scales& scales, ElementType type);

}  // namespace amble::compiler

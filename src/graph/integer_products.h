#pragma once

#include "graph/graph.h"

namespace amble::graph {

/// On processors with AMX, the 8-bit matrix product of ONNX Runtime before 1.26 gives wrong values
/// in the last columns if their number is 17 to 31 past a multiple of 32. This keeps such products
/// of rounded values in float, on every processor, so that all of them give the same results.
void guard_integer_products(Graph& graph);

}  // namespace amble::graph

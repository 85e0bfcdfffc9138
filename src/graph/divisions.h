#pragma once

#include "graph/graph.h"

namespace amble::graph {

/// ONNX Runtime does not check integer divisions, and the processor traps on some. This adds nodes
/// that make the divisor 1 wherever that would happen.
void guard_divisions(Graph& graph);

}  // namespace amble::graph

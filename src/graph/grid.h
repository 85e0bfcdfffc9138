#pragma once

#include <vector>

#include "amble/geometry.h"
#include "graph/graph.h"

namespace amble::graph {

/// The outputs of an amble.Grid node: the cells [N,2], as x and y, and their strides [N,1].
std::vector<Tensor> evaluate_grid(const Node& node, Size input_size);

}  // namespace amble::graph

#pragma once

#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"

namespace amble::graph {

/// Nodes that compute what `node` does, where it has a form that ONNX's shape inference, ONNX
/// Runtime or a later pass would get wrong. Empty if the node is plain already, as the returned
/// ones are. `graph` has the types and constants of its inputs.
std::vector<Node> plain_form(const Graph& graph, const Node& node, NameSet& names);

}  // namespace amble::graph

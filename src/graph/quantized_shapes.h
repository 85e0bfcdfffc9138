#pragma once

#include "graph/graph.h"

namespace amble::graph {

/// Adds the type of the node's output to `graph`, if it is one of the operators on codes that ONNX
/// Runtime's quantizer writes, such as QLinearAdd. ONNX does not know those, so no later value
/// would have a shape. Throws if the inputs do not suit the node.
void infer_quantized_type(Graph& graph, const Node& node);

}  // namespace amble::graph

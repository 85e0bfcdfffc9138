#pragma once

#include <onnx/onnx_pb.h>

namespace amble::graph {

/// Puts each node after those that it reads, in the graph and in its subgraphs. ONNX asks for that
/// order, but ONNX Runtime does not, and some converters do not keep it. Nodes that are in order
/// stay so. A graph with a cycle is left as it is, for the checker to refuse.
void sort_nodes(onnx::GraphProto& graph);

}  // namespace amble::graph

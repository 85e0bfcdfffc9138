#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.h"

namespace amble::graph {

/// Cuts a long graph into graphs of about `nodes` nodes, which compute its outputs when they run
/// one after another, joined by the names of their values. A shorter graph is the only piece.
///
/// A quantized layer stays in one piece with the nodes that dequantize its inputs and quantize its
/// result, so that a runtime can still do the layer in integers.
std::vector<Graph> cut_into_pieces(Graph graph, std::size_t nodes);

}  // namespace amble::graph

#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace amble::graph {

/// The same computation at a later opset. Constants that the conversion adds may be Constant nodes,
/// and the values that it adds have no types yet.
Graph convert_opset(const Graph& graph, std::int64_t version);

}  // namespace amble::graph

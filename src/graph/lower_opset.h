#pragma once

#include <cstdint>

#include "graph/graph.h"

// Vendors' compilers lag behind ONNX, and ONNX's own converter goes back only a few steps.
namespace amble::graph {

/// The earliest opset that a graph can be lowered to.
inline constexpr std::int64_t lowest_opset = 13;

/// Whether the node of a normalised graph can be written at that opset.
bool fits_opset(const Graph& graph, const Node& node, std::int64_t opset);

/// The same computation at `opset`, or the graph itself if it is no newer. Throws unless every node
/// fits. The result is for writing to a file: it is no longer normalised.
Graph lower_opset(const Graph& graph, std::int64_t opset);

}  // namespace amble::graph

#pragma once

#include <string_view>
#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"

// A model that was saved by ONNX Runtime's optimiser has operators of that runtime's own, each of
// which stands for a few of ONNX's. No NPU and no pass of Amble's knows them.
namespace amble::graph {

inline constexpr std::string_view runtime_domain = "com.microsoft";

/// The nodes of ONNX's own that such a node stands for. Empty for any other node. `graph` has the
/// types of its inputs.
std::vector<Node> unfused(const Graph& graph, const Node& node, NameSet& names);

}  // namespace amble::graph

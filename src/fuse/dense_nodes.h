#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"

// Which nodes run densely, on ONNX Runtime, as far as that is known before a whole tail is traced.
namespace amble::fuse {

/// The tail's large convolutions, if one feeds another: it then holds part of the network itself.
/// Finding out one by one that they pass the tracer's budget would take minutes.
std::set<const graph::Node*> network_layers(const graph::Graph& tail);

/// Tries the tracer on each of `nodes` alone, and returns why it cannot fuse those that it cannot.
/// Nodes are given by their indices in `graph`.
std::map<int, std::string> find_unfusable(const graph::Graph& graph, const std::vector<int>& nodes);

}  // namespace amble::fuse

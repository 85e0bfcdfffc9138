#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "amble/task.h"
#include "graph/graph.h"

// Which nodes run densely, on ONNX Runtime, as far as that is known before a whole tail is traced.
namespace amble::fuse {

/// The tail's large convolutions, if one feeds another: it then holds part of the network itself.
/// Finding out one by one that they pass the tracer's budget would take minutes.
std::set<const graph::Node*> network_layers(const graph::Graph& tail);

/// Tries the tracer on each of `nodes` alone, and returns why it cannot fuse those that it cannot.
/// Nodes are given by their indices in `graph`.
std::map<int, std::string> find_unfusable(const graph::Graph& graph, const std::vector<int>& nodes);

/// A long reduction at which ONNX Runtime beats a row program, in a tail whose task leaves no rows
/// to skip. Null if there is none. `tensors` are the buffers that the tail would read.
const graph::Node* slow_reduction(const graph::Graph& tail, const Task& task,
                                  const std::vector<TensorSpec>& tensors);

}  // namespace amble::fuse

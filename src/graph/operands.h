#pragma once

#include <string_view>

#include "graph/graph.h"

// What ONNX's inference and ONNX Runtime's kernels take on trust about a node's operands, and crash
// on. Each check passes what it cannot tell, and otherwise throws, naming the node.
namespace amble::graph {

/// For a node that ONNX's checker has passed.
void check_before_inference(const Graph& graph, const Node& node);

/// For a node whose inputs all have types, once those of its outputs are inferred.
void check_after_inference(const Graph& graph, const Node& node);

/// Throws, listing the types of the node's inputs, which must be known.
[[noreturn]] void fail_operands(const Graph& graph, const Node& node, std::string_view cause);

}  // namespace amble::graph

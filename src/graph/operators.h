#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "graph/graph.h"

namespace amble {

/// Whether the node is one of these operators of ONNX's own.
inline bool is_any(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::ranges::find(ops, node.op) != ops.end();
}

inline bool has_subgraphs(const Node& node) {
  return is_any(node, {"If", "Loop", "Scan", "SequenceMap"});
}

/// Whether the node only converts between codes and values.
inline bool is_rounding(const Node& node) {
  return is_any(node, {"QuantizeLinear", "DequantizeLinear"});
}

}  // namespace amble

#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "graph/graph.h"

// What Amble's passes know about ONNX's operators. The facts are one table, in operators.cc.
namespace amble::graph {

enum class OperatorKind {
  other,
  reshape,        ///< Gives the elements of its first input in the same order.
  rearrangement,  ///< Reorders, repeats or leaves out elements of its first input, by position.
  join,           ///< Puts the elements of all its inputs side by side.
  extremum,       ///< Gives the highest or the lowest element of each group.
  clamp,          ///< Limits each element to a range.
  product,        ///< A convolution or matrix product, whose second input is the weights.
  rounding,       ///< Converts between codes and real values.
  control_flow,   ///< Runs subgraphs.
  random,         ///< May give another result each time that it runs.
};

/// `other` for every operator of another domain than ONNX's own.
OperatorKind kind_of(const Node& node);

/// Whether the node is one of these operators of ONNX's own.
inline bool is_any(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::ranges::find(ops, node.op) != ops.end();
}

/// Whether the node only moves elements: those of every input for a Concat, and otherwise those of
/// the first. Any other input gives positions or sizes.
bool moves(const Node& node);

/// Whether each output element is one of the first input's, so that it needs no scale of its own.
bool selects(const Node& node);

inline bool reshapes(const Node& node) {
  return kind_of(node) == OperatorKind::reshape;
}

inline bool clamps(const Node& node) {
  return kind_of(node) == OperatorKind::clamp;
}

inline bool is_product(const Node& node) {
  return kind_of(node) == OperatorKind::product;
}

inline bool is_rounding(const Node& node) {
  return kind_of(node) == OperatorKind::rounding;
}

inline bool has_subgraphs(const Node& node) {
  return kind_of(node) == OperatorKind::control_flow;
}

}  // namespace amble::graph

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

// The outputs of a single node, where they are known before the graph runs.
namespace amble::graph {

/// A tensor for each output, or nothing if the node must stay.
using NodeValues = std::optional<std::vector<Tensor>>;

/// Of a Constant node.
NodeValues constant_value(const Node& node);

/// Of a Shape or Size node.
NodeValues shape_value(const Graph& graph, const Node& node);

/// Upper bounds on what folding a node takes.
struct FoldingCost {
  std::int64_t bytes = 0;
  double steps = 0;  ///< Elements read, or multiply-adds.
};

/// Nothing unless the node reads only constants, may be folded, and has a cost that can be bounded.
/// The types of its outputs must have been inferred.
std::optional<FoldingCost> folding_cost(const Graph& graph, const Node& node);

/// Of a node that has a folding cost.
NodeValues folded_value(const Graph& graph, const Node& node);

}  // namespace amble::graph

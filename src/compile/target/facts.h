#pragma once

#include <vector>

#include "compile/flow.h"
#include "compile/target/condition.h"

namespace amble::compiler {

/// The facts n, c, h, w and rank of a tensor, whose axes are taken to be in that order.
Facts shape_facts(const Shape& shape);

/// Every fact that node_facts gives, empty.
Facts blank_node_facts();

/// What a target's conditions may ask about a node whose values all have fixed shapes.
Facts node_facts(const Flow& flow, const graph::Node& node, bool in_attention);

/// For each node, whether it is a product of two activations around a Softmax, or one of the
/// movements and scalings next to those.
std::vector<bool> attention_nodes(const Flow& flow);

}  // namespace amble::compiler

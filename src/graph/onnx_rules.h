#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

// What this layer asks of the ONNX library, in plain values.
namespace amble::graph {

/// Larger constants are weights, whose values bear on neither shapes nor opsets.
inline constexpr std::size_t small_constant_bytes = 1024;

/// ONNX's number for an element type, which ONNX Runtime and the attribute `to` of Cast also use.
int onnx_type_code(ElementType type);
std::optional<ElementType> from_onnx_type_code(std::int64_t code);

/// Adds the types of the node's outputs to `graph`, where they follow from those of its inputs.
/// Throws if the inputs do not suit the node.
void infer_types(Graph& graph, const Node& node);

/// The newest opset that the ONNX library knows.
std::int64_t newest_opset();

/// The subgraph that an attribute holds.
Graph subgraph_of(const Node& node, const std::string& attribute);

/// Renames values inside the subgraphs of a node.
void rename_in_subgraphs(Node& node, const std::map<std::string, std::string>& names);

/// Replaces the nodes of each of the node's subgraphs by what `edit` makes of them.
void edit_subgraphs(Node& node, const std::function<std::vector<Node>(std::vector<Node>)>& edit);

/// Throws unless the nodes have the inputs and attributes that their operators take at the opset.
void check_nodes(const std::vector<Node>& nodes, std::int64_t opset);

/// Runs ONNX's own checker, with type inference, on the graph as serialize_graph writes it.
void check_graph(const Graph& graph);

}  // namespace amble::graph

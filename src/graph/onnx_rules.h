#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

// What this layer asks of the ONNX library, in plain values.
namespace amble {

/// ONNX's number for an element type, which ONNX Runtime and the attribute `to` of Cast also use.
int onnx_type_code(ElementType type);
std::optional<ElementType> from_onnx_type_code(std::int64_t code);

/// Adds the types of the node's outputs to `graph`, where they follow from those of its inputs.
/// Throws if the inputs do not suit the node.
void infer_types(Graph& graph, const Node& node);

/// The same computation at a later opset. Constants that the conversion adds are Constant nodes.
Graph convert_opset(const Graph& graph, std::int64_t version);

/// The subgraph that an attribute holds.
Graph subgraph_of(const Node& node, const std::string& attribute);

/// Renames values inside the subgraphs of a node.
void rename_in_subgraphs(Node& node, const std::map<std::string, std::string>& names);

/// Runs ONNX's own checker, with type inference, on the graph as serialize_graph writes it.
void check_graph(const Graph& graph);

}  // namespace amble

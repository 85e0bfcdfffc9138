#pragma once

#include <string>

#include "graph/graph.h"

namespace amble::infer {

/// A model, cut where its last layers end.
struct Network {
  /// Computes the inputs of `tail`, which all have fixed shapes. It may have no outputs.
  graph::Graph layers;
  /// Has the model's outputs and metadata. It may have no nodes.
  graph::Graph tail;
};

/// Whether the node applies learnt weights. A product with one short vector only decodes.
bool is_layer(const graph::Graph& graph, const graph::Node& node);

/// The value that ends the layer whose product is `value`: it is after the batch normalisation that
/// may follow, and after the nodes that turn an integer product's sums into real values.
std::string end_of_layer(const graph::Graph& graph, std::string value);

/// Cuts a normalised graph with no regard for any target.
Network cut_after_layers(const graph::Graph& graph);

/// The graph without the QuantizeLinear and DequantizeLinear pairs that round probabilities in
/// steps so coarse that nothing is left of them, as a scale that they share with coordinates does.
graph::Graph without_ruinous_rounding(graph::Graph graph);

/// Roughly what one run of the graph costs, in multiply-adds.
double cost_of_run(const graph::Graph& graph);

}  // namespace amble::infer

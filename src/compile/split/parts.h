#pragma once

#include <string>
#include <vector>

#include "compile/split/partition.h"
#include "graph/graph.h"

namespace amble::compiler {

/// One stage's graph. Parts are joined by the names of their inputs and outputs.
struct Part {
  std::string name;
  bool on_device = false;
  graph::Graph graph;
  /// For a device, how it stores the graph's inputs and outputs, in their order.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

/// The stages that have nodes, and always last the tail, which has the graph's outputs and
/// metadata. An output that an earlier part computes is also an input of the tail.
std::vector<Part> split(const Flow& flow, const Partition& partition);

/// Describes values of the graph as tensors with no quantization or layout.
std::vector<TensorSpec> dense_specs(const graph::Graph& graph,
                                    const std::vector<std::string>& names);

/// What an output is called until the tail hands it on.
inline constexpr const char* passing_suffix = "_device";

/// Gives each output that only passes through the tail a name of its own before it, since a plan's
/// tensor has one writer.
void separate_passing_outputs(std::vector<Part>& parts);

}  // namespace amble::compiler

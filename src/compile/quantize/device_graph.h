#pragma once

#include <string>
#include <vector>

#include "compile/target/target.h"
#include "graph/graph.h"

// A device's quantized graph, seen from outside.
namespace amble::compiler {

/// The codes behind each of `names`, which are the graph's inputs or its outputs. Throws if one is
/// not quantized.
std::vector<TensorSpec> device_ports(const graph::Graph& graph,
                                     const std::vector<std::string>& names);

/// Throws if the target cannot run a node of the graph or use one of its scales.
void require_supported(const graph::Graph& graph, const Target& target);

struct ExportedDevice {
  graph::Graph caller;  ///< Has the graph's inputs and outputs, and a custom node in between.
  std::string program;  ///< The bytes for `program_path`: an ONNX graph from codes to codes.
};

ExportedDevice export_device(const graph::Graph& graph, const std::string& name,
                             const std::string& program_path);

}  // namespace amble::compiler

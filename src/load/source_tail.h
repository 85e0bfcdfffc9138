#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "plan/plan.h"

// Finds the tail that a vendor's build lacks in the model that it was compiled from.
namespace amble::load {

struct BoundTail {
  graph::Graph graph;
  std::vector<std::string> feeds;  ///< For each input, the output of the plan that holds it.
};

/// Reads a source model. Sizes that its input leaves open come from the plan.
graph::Graph read_source(const std::filesystem::path& path, const plan::Plan& plan);

/// The size of the photo that a graph reads. Empty if it reads something else.
Size image_size(const graph::Graph& graph);

/// Whether the graph starts from a photo and not from `tensors`.
bool is_whole_model(const graph::Graph& graph, const std::vector<TensorSpec>& tensors);

/// Cuts `source` at the last tensors that have the shapes of the plan's outputs, and reports the
/// binding as notes. If `channels_last`, outputs are turned where the source has the channels
/// first. Throws, with the choices for `options.bind`, where shapes and ranges leave a doubt.
BoundTail derive_tail(plan::Plan& plan, const graph::Graph& source, const LoadOptions& options,
                      bool channels_last);

}  // namespace amble::load

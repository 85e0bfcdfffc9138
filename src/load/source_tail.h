#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "package/plan.h"

// Finds the tail that a vendor's build lacks in the model that it was compiled from.
namespace amble {

struct BoundTail {
  Graph graph;
  std::vector<std::string> feeds;  ///< For each input, the output of the plan that holds it.
};

/// Reads a source model. Sizes that its input leaves open come from the plan.
Graph read_source(const std::filesystem::path& path, const Plan& plan);

/// The size of the photo that a graph reads. Empty if it reads something else.
Size image_size(const Graph& graph);

/// Whether the graph starts from a photo and not from `tensors`.
bool is_whole_model(const Graph& graph, const std::vector<TensorSpec>& tensors);

/// Cuts `source` at the last tensors that have the shapes of the plan's outputs, and reports the
/// binding as notes. If `channels_last`, outputs are turned where the source has the channels
/// first. Throws, with the choices for `options.bind`, where shapes and ranges leave a doubt.
BoundTail derive_tail(Plan& plan, const Graph& source, const LoadOptions& options,
                      bool channels_last);

}  // namespace amble

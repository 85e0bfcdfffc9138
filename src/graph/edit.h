#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble {

/// The part of `graph` that computes `outputs` from `inputs`. Inputs that it does not need are
/// left out. An output may be one of the inputs.
Graph cut_graph(const Graph& graph, const std::vector<std::string>& inputs,
                const std::vector<std::string>& outputs);

/// Feeds the outputs of `head` to the inputs of `tail`: by name, else in order. The result has the
/// tail's outputs, then those of the head that the tail does not read, and the head's metadata.
Graph join_graphs(const Graph& head, const Graph& tail);

}  // namespace amble

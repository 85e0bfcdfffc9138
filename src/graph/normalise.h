#pragma once

#include <cstdint>

#include "amble/geometry.h"
#include "graph/graph.h"

namespace amble::graph {

/// Infers types, folds constants and gives nodes their plain forms, in one pass because each feeds
/// the others. Then it brings the graph to `opset` if it is older. The types that `graph` states
/// for the outputs of its nodes count only where inference finds none. `input_size` is the default
/// size of amble.Grid.
Graph normalised(const Graph& graph, std::int64_t opset = oldest_opset, Size input_size = {});

}  // namespace amble::graph

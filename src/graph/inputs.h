#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/onnx_io.h"

namespace amble::graph {

/// For each input, what the model calls its dimensions. Empty where a dimension has no name.
using DimensionNames = std::map<std::string, std::vector<std::string>>;

/// Gives every input a fixed shape or makes it a constant, or throws, naming the open dimensions.
void fix_inputs(Graph& graph, const DimensionNames& names, const ReadOptions& options);

}  // namespace amble::graph

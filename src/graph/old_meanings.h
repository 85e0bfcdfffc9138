#pragma once

#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"

namespace amble::graph {

/// ONNX's version converter carries some operators over to a later opset in which they mean
/// something else. This returns `converted`, which is some of the nodes of `original` after
/// conversion, with the meaning that they had there. It also goes through their subgraphs.
std::vector<Node> with_old_meanings(const Graph& original, std::vector<Node> converted,
                                    NameSet& names);

}  // namespace amble::graph

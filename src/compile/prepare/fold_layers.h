#pragma once

#include "compile/prepare/given_scales.h"
#include "graph/graph.h"

namespace amble::compiler {

/// Folds a BatchNormalization, or an Add or Mul by channel, into the convolution before it, as
/// every NPU compiler does. Leaves alone what has a scale in `given`.
void fold_into_convolutions(graph::Graph& graph, const GivenScales& given);

}  // namespace amble::compiler

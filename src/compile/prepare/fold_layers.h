#pragma once

#include "compile/given_scales.h"
#include "graph/graph.h"

namespace amble {

/// Folds a BatchNormalization, or an Add or Mul by channel, into the convolution before it, as
/// every NPU compiler does. Leaves alone what has a scale in `given`.
void fold_into_convolutions(Graph& graph, const GivenScales& given);

}  // namespace amble

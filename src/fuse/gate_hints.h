#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "host/bound/gate_hint.h"

namespace amble::fuse {

/// Finds those of `outputs`, which are the values of `graph` that a device delivers, that bound the
/// channels of another. Such an output is a ReduceMax over one axis, or a ReduceSum of values that
/// cannot be negative. A Sigmoid may come before it, a Clip after it, and rounding anywhere.
std::vector<host::GateHint> find_gate_hints(const graph::Graph& graph,
                                            const std::vector<std::string>& outputs);

}  // namespace amble::fuse

#pragma once

#include <map>

#include "graph/graph.h"

// A row program computes in float32, which holds integers exactly up to 2^24 and never wraps
// around. This finds the nodes where that differs from ONNX's integers.
namespace amble::fuse {

enum class IntegerHazard {
  wraps,    ///< The result may pass the range of its 8-bit or 16-bit type, but is exact as a float.
  inexact,  ///< The result may depend on digits that a float lacks.
};

/// The nodes that have a hazard, judged from bounds on every value. The keys point into `graph`.
std::map<const graph::Node*, IntegerHazard> find_integer_hazards(const graph::Graph& graph);

}  // namespace amble::fuse

#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/flow.h"
#include "graph/activations.h"

namespace amble::compiler {

/// Those of `values` whose every element, however it is moved first, is read only by a Sigmoid.
inline std::set<std::string> find_logits(const Flow& flow, const std::vector<std::string>& values) {
  return graph::read_only_by(flow.graph(), values, "Sigmoid");
}

}  // namespace amble::compiler

#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/flow.h"

namespace amble::compiler {

/// Those of `values` whose every element, however it is moved first, is read only by a Sigmoid.
std::set<std::string> find_logits(const Flow& flow, const std::vector<std::string>& values);

}  // namespace amble::compiler

#pragma once

#include <string>

#include "compile/repair/design.h"

namespace amble::compiler {

/// A sentence on the work that a design adds to the plain one's.
std::string describe_cost(Designer& designer, const Design& design);

}  // namespace amble::compiler

#pragma once

#include <string>

#include "package/plan.h"

namespace amble {

/// Gives the plan of an Axelera build its preprocessing. A preamble graph among its files is folded
/// into that if it can be, and otherwise becomes the first stage. Errors call the build `origin`.
void set_preamble(Plan& plan, const std::string& origin);

}  // namespace amble

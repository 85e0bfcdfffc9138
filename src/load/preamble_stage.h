#pragma once

#include <string>

#include "plan/plan.h"

namespace amble::load {

/// Gives the plan of a build its preprocessing. A preamble graph among its files is folded into
/// that if it can be, and the range of the device's input then settles the mean and std. Otherwise
/// the graph becomes the first stage. Errors call the build `origin`.
void set_preamble(plan::Plan& plan, const std::string& origin);

}  // namespace amble::load

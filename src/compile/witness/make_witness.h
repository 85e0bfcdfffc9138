#pragma once

#include <string_view>

#include "plan/plan.h"

namespace amble::compiler {

/// Runs the plan's stages on the witness photo, and stores samples of the device stages' outputs in
/// the plan. Those stages must still be ONNX graphs, unless `device` names one that runs them. A
/// plan that reads no photos is left as it is.
void add_witness(plan::Plan& plan, std::string_view device = {});

}  // namespace amble::compiler

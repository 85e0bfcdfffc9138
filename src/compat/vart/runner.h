#pragma once

#include <memory>

#include "amble/device.h"
#include "plan/plan.h"
#include "vart_ml_runner/runner.h"

namespace amble::vart_compat {

/// A runner whose tensors are the plan's inputs and outputs, in their own order and as FLOAT32.
/// The formats apply to those that no host graph touches.
std::unique_ptr<vart::Runner> make_runner(const plan::Plan& plan,
                                          const std::shared_ptr<Device>& device,
                                          const std::string& input_format,
                                          const std::string& output_format);

}  // namespace amble::vart_compat

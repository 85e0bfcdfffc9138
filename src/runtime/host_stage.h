#pragma once

#include <memory>

#include "amble/device.h"
#include "plan/plan.h"

namespace amble::runtime {

/// Loads a transform, or else has `host` load the stage's graph. Throws if that is null.
AMBLE_INTERNAL std::unique_ptr<LoadedProgram> load_on_host(const plan::Plan& plan,
                                                           const plan::Stage& stage, Device* host);

}  // namespace amble::runtime

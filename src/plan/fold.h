#pragma once

#include "plan/plan.h"

namespace amble::plan {

/// Removes the transforms before the first device stage and after the last, by describing the
/// model's inputs and outputs where they lie in the device's own buffers. The tensors keep their
/// names and real values. A side stays as it is unless all of its transforms fold.
AMBLE_INTERNAL void fold_transforms(Plan& plan);

}  // namespace amble::plan

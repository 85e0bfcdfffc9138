#pragma once

#include <vector>

#include "amble/decoder.h"
#include "plan/plan.h"

namespace amble::open {

/// Whether the plan's Postamble names a kernel.
AMBLE_INTERNAL bool names_kernel(const plan::Plan& plan);

/// A decoder that runs that kernel on `tensors`, and then the plan's task.
AMBLE_INTERNAL Decoder kernel_decoder(const plan::Plan& plan, std::vector<TensorSpec> tensors,
                                      Size input_size);

}  // namespace amble::open

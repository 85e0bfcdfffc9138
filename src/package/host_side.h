#pragma once

#include <optional>
#include <vector>

#include "amble/decoder.h"
#include "package/plan.h"

namespace amble {

/// The decoder of a plan, from its row program or its Postamble's kernel, with no ONNX Runtime.
AMBLE_INTERNAL Decoder host_decoder(const Plan& plan, std::vector<TensorSpec> tensors);

/// Throws unless the plan's first input is a photo that goes straight to the device.
AMBLE_INTERNAL Preprocessor host_preprocessor(const Plan& plan,
                                              const std::optional<TensorSpec>& tensor = {});

}  // namespace amble

#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "amble/decoder.h"
#include "package/plan.h"

namespace amble {

/// Reads a package. For a vendor's build, the error says how to make one.
Plan read_finished(const std::filesystem::path& package);

/// The decoder of a plan, from its row program or its Postamble's kernel, with no ONNX Runtime.
AMBLE_INTERNAL Decoder host_decoder(const Plan& plan, std::vector<TensorSpec> tensors);

/// Throws unless the plan's first input is a photo that goes straight to the device.
AMBLE_INTERNAL Preprocessor host_preprocessor(const Plan& plan,
                                              const std::optional<TensorSpec>& tensor = {});

}  // namespace amble

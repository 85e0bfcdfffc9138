#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "amble/decoder.h"
#include "plan/plan.h"

namespace amble::open {

/// Reads a package. For a vendor's build, the error says how to make one.
plan::Plan read_finished(const std::filesystem::path& package);

/// The decoder of a plan, from its row program or its Postamble's kernel, with no ONNX Runtime.
AMBLE_INTERNAL Decoder host_decoder(const plan::Plan& plan, std::vector<TensorSpec> tensors);

/// Makes the plan's fit the decoder's default. Where the decoder's tensors are not the ones that
/// the plan's tail was made for, it also checks their scales and allows for activations that the
/// device has applied.
AMBLE_INTERNAL Decoder adapted(Decoder decoder, const plan::Plan& plan);

/// Throws unless the plan's first input is a photo that goes straight to the device.
AMBLE_INTERNAL Preprocessor host_preprocessor(const plan::Plan& plan,
                                              const std::optional<TensorSpec>& tensor = {});

}  // namespace amble::open

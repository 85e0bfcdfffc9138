#pragma once

#include <string_view>
#include <vector>

#include "amble/decoder.h"
#include "host/bound/gate_hint.h"

namespace amble::host {

/// Verifies a stored row program and binds it to `tensors`: by name, else by exact shape. Tensors
/// that it does not need are ignored, but keep their place among the buffers.
AMBLE_INTERNAL Decoder stored_decoder(std::string_view row_program, std::vector<TensorSpec> tensors,
                                      const Task& task, Size input_size,
                                      const std::vector<GateHint>& hints = {});

}  // namespace amble::host

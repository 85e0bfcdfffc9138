#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"

namespace amble::formats {

/// A device's tensor in MPK's terms: tiles, or else a box in a dense, padded tensor.
struct MpkForm {
  TensorSpec spec;  ///< With its channels last.
  std::optional<TileOptions> tiles;
  Shape padded_shape;
  Shape begin;
  std::int64_t bytes = 0;
};

/// The tensors in each of a device stage's input or output buffers. Throws if MPK cannot express
/// one. The emulator's programs work in any layout, so for them it warns and gives a dense one.
std::vector<std::vector<MpkForm>> mpk_buffers(const plan::Plan& plan, const plan::Stage& stage,
                                              bool inputs);

}  // namespace amble::formats

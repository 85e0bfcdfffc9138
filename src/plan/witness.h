#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/binding/tensor_samples.h"
#include "plan/plan.h"

namespace amble::plan {

/// A photo, and samples of what a plan's device stages compute from it. Any other input is all 0.
struct Witness {
  Size photo_size;
  std::vector<std::uint8_t> photo;  ///< RGB, with no gaps between the rows.
  /// How the photo became the input. A user may later change the plan's own settings.
  Preprocessing preprocessing;
  std::vector<host::TensorSamples> tensors;

  Image image() const { return {PixelFormat::rgb, photo_size, {photo.data()}}; }

  bool operator==(const Witness&) const = default;
};

/// Keeps the witness among the plan's files, which go wherever the plan goes.
AMBLE_INTERNAL void store_witness(Plan& plan, const Witness& witness);

/// Nothing if the plan has no witness. Throws if it has a damaged one.
AMBLE_INTERNAL std::optional<Witness> read_witness(const Plan& plan);

}  // namespace amble::plan

#pragma once

#include <span>

#include "plan/plan.h"

namespace amble::plan {

/// Runs a transform stage of a checked plan on a buffer for each of its inputs and outputs. Bytes
/// that no copy writes become 0.
AMBLE_INTERNAL void run_transform(const Stage& stage, std::span<const Bytes> inputs,
                                  std::span<const MutableBytes> outputs);

}  // namespace amble::plan

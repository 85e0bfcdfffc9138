#pragma once

#include <filesystem>

#include "amble/load.h"
#include "load/open_plan.h"

namespace amble::load {

struct FloatPlan {
  OpenPlan model;
  /// True if the trial still needs photos. The plan then has the task that the graph alone shows,
  /// or else the task raw.
  bool awaits_trial = false;
};

/// The plan that runs an ONNX model as it is: its layers are the device's program, in float, and
/// the rest is the decoder's tail.
FloatPlan open_float_plan(const std::filesystem::path& path, const LoadOptions& options);

}  // namespace amble::load

#pragma once

#include <filesystem>

#include "amble/load.h"
#include "infer/reading.h"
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

/// What the options state about a source model.
infer::Statement statement_of(const LoadOptions& options);

/// Reads a model as far as its graph shows. Where that is no task, the task is `raw` until the
/// first frames bring photos for a trial.
infer::Reading read_before_trial(const std::filesystem::path& path, infer::Statement statement);

}  // namespace amble::load

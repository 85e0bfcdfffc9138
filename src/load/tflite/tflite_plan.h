#pragma once

#include <filesystem>

#include "load/float_plan.h"

// Plans of TFLite files. The core stays TFLite, and the rest is the decoder's tail.
namespace amble::load {

/// As open_stages. Unless the options have photos for a trial, it is what the file alone shows.
OpenPlan open_tflite_stages(const std::filesystem::path& path, const LoadOptions& options);

/// With the task and the preprocessing settled. That takes a trial, as for an ONNX model, unless
/// the core has an operator that only its device can run.
FloatPlan open_tflite_plan(const std::filesystem::path& path, const LoadOptions& options);

/// The same for a package, which cannot wait for frames. Throws if it needs photos and has none.
OpenPlan settle_tflite(const std::filesystem::path& path, const LoadOptions& options);

}  // namespace amble::load

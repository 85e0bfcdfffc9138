#pragma once

#include <filesystem>
#include <vector>

#include "amble/load.h"

// What differs between the whole command, in commands/full.cc, and the one for boards, in
// commands/host_only.cc.
namespace amble::cli {

/// The device's outputs as the model's files describe them.
std::vector<TensorSpec> stored_tensors(const std::filesystem::path& model,
                                       const LoadOptions& options);

/// The files beside an ONNX model that hold its weights.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& model);

}  // namespace amble::cli

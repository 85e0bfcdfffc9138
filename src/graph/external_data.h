#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <vector>

namespace amble::graph {

/// Reads the data of those tensors that keep it in other files, by the policy of
/// docs/reference/limits.md. `model` is the model's path, or empty for a model in memory, which may
/// have no such tensors.
void load_external_data(const std::vector<onnx::TensorProto*>& tensors,
                        const std::filesystem::path& model);

/// The files that those tensors name, each once, whether or not they may be read.
std::vector<std::filesystem::path> named_files(const std::vector<onnx::TensorProto*>& tensors,
                                               const std::filesystem::path& model);

}  // namespace amble::graph

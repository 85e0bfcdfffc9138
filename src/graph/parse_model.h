#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <string_view>

// The first steps of reading a model, which change nothing that it computes. Only this layer may
// include it.
namespace amble::graph {

/// Takes ONNX's binary or text form. Throws if the model's versions are not known.
onnx::ModelProto parse_model(std::string_view bytes);

/// Reads the weights that the model at `path` keeps in other files, and checks every tensor's size.
void load_tensors(onnx::ModelProto& model, const std::filesystem::path& path);

}  // namespace amble::graph

#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "amble/tensor.h"

// What `run --record` writes, and `amble decode` and the replay device read.
namespace amble::cli {

/// The buffers of one device call, back to back. They come as the device describes them in
/// `actual`, and go out as the model's files describe them in `stored`. That undoes any of
/// Model::activations which the stored tensor does not hold.
std::string frame_bytes(const std::vector<TensorSpec>& actual, std::span<const Bytes> buffers,
                        const std::map<std::string, std::string>& activations,
                        const std::vector<TensorSpec>& stored);

/// Weights and programs are raw bytes, so they cannot be told from a recording by their contents.
/// This throws if `recording` holds the weights of the ONNX file `model`, or if it lies in the
/// folder of the unpacked build `model` and does not hold whole calls of `tensors`.
void require_no_part_of(const std::filesystem::path& model, const std::filesystem::path& recording,
                        const std::vector<TensorSpec>& tensors);

}  // namespace amble::cli

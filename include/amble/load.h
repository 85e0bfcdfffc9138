#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "amble/decoder.h"

namespace amble {

enum class Engine {
  automatic,    ///< Fused kernels, with ONNX Runtime for what cannot be traced.
  fused,        ///< As automatic, but a fallback is an error.
  onnxruntime,  ///< The whole tail runs densely.
};

struct LoadOptions {
  std::optional<Task> task;    ///< Takes the place of the stored or inferred task.
  std::filesystem::path tail;  ///< A decode graph to join to the model's outputs.
  Engine engine = Engine::automatic;
  std::vector<TensorSpec> tensors;  ///< If given, the buffers that the caller's runtime delivers.
  Size input_size;                  ///< The network's input, for a model that does not state it.
};

/// Opens a package, a vendor's build, or an ONNX tail together with `options.tensors`.
AMBLE_API Decoder load_decoder(const std::filesystem::path& model, const LoadOptions& options = {});

}  // namespace amble

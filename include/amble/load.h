#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "amble/postamble.h"
#include "amble/preprocessor.h"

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
  std::optional<Postamble> postamble;  ///< Takes the place of the stored choice.

  /// The ONNX model that a vendor's build was compiled from. The tail, the task and the labels are
  /// derived from it.
  std::filesystem::path source;
  /// By the name of a device output: the tensor of `source`, or the input of `tail`, that it holds.
  /// With `source`, "logits" or "probabilities" may follow after a colon, or stand alone.
  std::map<std::string, std::string> bind;
  /// A file that starts with the buffers of one device call. With `source`, its values tell logits
  /// from probabilities in outputs that are not quantized.
  std::filesystem::path sample;

  /// A vendor's build does not say how its pixels are normalised. If this is set, its `fit`,
  /// `color`, `mean`, `std` and `fill` take the place of the model's or the defaults.
  std::optional<Preprocessing> preprocessing;
};

/// Opens a package or a vendor's build. With `options.tensors`, it also opens an ONNX file: a tail
/// that reads those tensors, or the whole model that they come from, as for `options.source`.
AMBLE_API Decoder load_decoder(const std::filesystem::path& model, const LoadOptions& options = {});

/// The preprocessor of a package or a vendor's build, with its preamble folded in.
AMBLE_API Preprocessor load_preprocessor(const std::filesystem::path& model,
                                         const LoadOptions& options = {});

}  // namespace amble

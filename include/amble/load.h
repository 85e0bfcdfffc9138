#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "amble/labels.h"
#include "amble/postamble.h"
#include "amble/preprocessor.h"
#include "amble/samples.h"

namespace amble {

enum class Engine {
  automatic,    ///< Fused kernels, with ONNX Runtime for what cannot be traced.
  fused,        ///< As automatic, but a fallback is an error.
  onnxruntime,  ///< The whole tail runs densely.
};

/// What the user states about how a photo becomes the input. What is absent stays as a package or
/// a build has it, and for an ONNX model it is chosen by evidence.
struct PhotoOptions {
  std::optional<Fit> fit;
  std::optional<ColorOrder> color;  ///< A model with one channel reads grey.
  std::optional<std::array<float, 3>> mean;
  std::optional<std::array<float, 3>> std;
};

/// How load_model reads an ONNX model that it runs as it is. The fields mean what they mean in
/// CompileOptions.
struct OnnxOptions {
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::vector<double>> constants;
  /// The photos of the trial. Without any, the trial takes the first frames that are submitted.
  Samples photos;
  bool trial = true;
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

  std::optional<Labels> labels;  ///< Take the place of the task's and the model's own.
  /// The width and height of each anchor of a raw head, in input pixels, finest grid first.
  std::vector<float> anchors;
  PhotoOptions photo;  ///< Applies after `preprocessing`.
  OnnxOptions onnx;
};

/// Opens a package or a vendor's build. With `options.tensors`, it also opens an ONNX file: a tail
/// that reads those tensors, or the whole model that they come from, as for `options.source`.
AMBLE_API Decoder load_decoder(const std::filesystem::path& model, const LoadOptions& options = {});

/// The preprocessor of a package or a vendor's build, with its preamble folded in.
AMBLE_API Preprocessor load_preprocessor(const std::filesystem::path& model,
                                         const LoadOptions& options = {});

}  // namespace amble

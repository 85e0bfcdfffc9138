#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/task.h"

// From an ONNX model to a package. Not part of amble::host.
namespace amble {

/// One example of a model's input.
struct Sample {
  Image image;  ///< The photo for the first input, unless its format is unstated.
  /// Real values for the other inputs, by name or else in order. Any numeric type will do, and
  /// a longer first axis stacks several examples.
  std::vector<Tensor> tensors;
  std::shared_ptr<const void> owner;  ///< Keeps the image's pixels alive.
};

/// Examples that are fetched one at a time, so that their number does not bear on memory.
/// Calibration may go through them twice.
struct Samples {
  int count = 0;
  std::function<Sample(int index)> get;
  /// Called after each sample with the number done. Returning false ends the work with a
  /// `cancelled` Error.
  std::function<bool(int done)> progress;
};

struct CompileOptions {
  std::string target = "generic";       ///< A built-in target's name, or the path of a profile.
  std::optional<Task> task;             ///< Inferred if absent.
  std::filesystem::path tail;           ///< A decode graph to join to the model's outputs.
  std::map<std::string, Shape> shapes;  ///< Fixes the shapes of inputs.
  std::map<std::string, std::vector<double>> constants;  ///< Turns inputs into constants.
  std::vector<std::string> cut;                          ///< Tensors at which the device must stop.
  bool gate = true;  ///< Lets the device scan the class scores, where that pays.

  Fit fit = Fit::letterbox;
  ColorOrder color = ColorOrder::rgb;  ///< A model with one channel reads grey.
  std::array<float, 3> mean = {0, 0, 0};
  /// By default 255, or 1 for a model whose input is integers.
  std::optional<std::array<float, 3>> std;

  Samples calibration;  ///< May be empty for a model that is quantized already.
};

/// Splits, calibrates and quantizes a model, and writes its package. A failure leaves an old file
/// of that name whole.
AMBLE_API void compile(const std::filesystem::path& model, const std::filesystem::path& package,
                       const CompileOptions& options = {});

/// Splits a model for a vendor's own compiler, with no calibration. Writes the float `core.onnx`,
/// the names of its tensors in `cut.json`, and `decoder.amble`, which holds no weights and binds to
/// the buffers that LoadOptions::tensors describes. What must run before the core, unless the
/// Preprocessor can do it, goes into `preamble.onnx`.
AMBLE_API void write_parts(const std::filesystem::path& model, const std::filesystem::path& folder,
                           const CompileOptions& options = {});

}  // namespace amble

#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amble/labels.h"
#include "amble/preprocessor.h"
#include "amble/samples.h"
#include "amble/task.h"

// From an ONNX model to a package. Not part of amble::host.
namespace amble {

struct CompileOptions {
  std::string target = "generic";       ///< A built-in target's name, or the path of a profile.
  std::optional<Task> task;             ///< Inferred if absent.
  std::filesystem::path tail;           ///< A decode graph to join to the model's outputs.
  std::map<std::string, Shape> shapes;  ///< Fixes the shapes of inputs.
  std::map<std::string, std::vector<double>> constants;  ///< Turns inputs into constants.
  std::vector<std::string> cut;                          ///< Tensors at which the device must stop.
  bool gate = true;  ///< Lets the device scan the class scores, where that pays.

  /// How a photo becomes the input. What is left out here is chosen by evidence, as
  /// docs/reference/inference.md describes. `mean` and `std` are chosen together, and only if both
  /// are left out. Otherwise `mean` is 0 by default, and `std` is 255, or 1 for an input of
  /// integers.
  std::optional<Fit> fit;
  std::optional<ColorOrder> color;              ///< A model with one channel reads grey.
  std::array<float, 3> mean = {NAN, NAN, NAN};  ///< NaN counts as left out.
  std::optional<std::array<float, 3>> std;

  /// Also the photos of the trial. May be empty for a model that is quantized already.
  Samples calibration;

  std::optional<Labels> labels;  ///< Take the place of the task's and the model's own.
  /// The width and height of each anchor of a raw head, in input pixels, finest grid first.
  std::vector<float> anchors;
  bool trial = true;  ///< If false, nothing is tried on photos, which suits an untrained model.

  /// The greatest loss against the float model to accept, from 0 to 1.
  /// docs/reference/quantization.md gives the measure and the default. With 1, every package is
  /// accepted.
  std::optional<double> tolerance;

  /// A vendor's compiler, as NAME[:ARGUMENT][,KEY=VALUE...]. See docs/reference/toolchains.md.
  std::string toolchain;

  bool qdq = false;  ///< Makes write_parts also write the core as Amble quantizes it.
};

/// Splits, calibrates and quantizes a model, and writes its package. It compares the results with
/// the float model's, repairs what it can, and reports both in notes. If too much is still lost, it
/// throws. A failure leaves an old file of that name whole.
AMBLE_API void compile(const std::filesystem::path& model, const std::filesystem::path& package,
                       const CompileOptions& options = {});

/// Splits a model for a vendor's own compiler; `calibration` serves only the trial. Writes the
/// float `core.onnx`, the names of its tensors in `cut.json`, and `decoder.amble`, which holds no
/// weights and binds to the buffers that LoadOptions::tensors describes. What must run before the
/// core, unless the Preprocessor can do it, goes into `preamble.onnx`.
AMBLE_API void write_parts(const std::filesystem::path& model, const std::filesystem::path& folder,
                           const CompileOptions& options = {});

}  // namespace amble

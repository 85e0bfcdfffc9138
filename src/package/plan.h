#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/task.h"
#include "amble/tensor.h"

namespace amble {

enum class StageKind {
  device,     ///< A program that a Device runs on raw buffers.
  transform,  ///< A change of type, quantization or layout, on the host.
  graph,      ///< An ONNX graph that runs on the host.
};

struct Stage {
  std::string name;
  StageKind kind = StageKind::device;
  std::vector<std::string> inputs;  ///< Names of the plan's tensors.
  std::vector<std::string> outputs;
  /// The key in Plan::files of the program or graph. Its inputs and outputs are the stage's, in
  /// order. Empty where the plan does not hold it.
  std::string file;
  /// For a device stage, the kind of program: "onnx" is a quantized ONNX graph, float in and float
  /// out, which the emulator can run. Any other kind is a vendor's binary.
  std::string format;
};

/// What every format is read into and written from: stages joined by named tensors.
///
/// A stage reads and writes each tensor as its TensorSpec describes it. So a host graph that reads
/// a device's int8 output sees its real values, with no transform stage between the two.
struct Plan {
  std::string name;
  std::string target;
  std::vector<TensorSpec> tensors;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Stage> stages;  ///< Each comes after the stages that it reads.
  std::map<std::string, std::string> files;
  /// How a photo becomes the first input. Absent for a model that does not read photos.
  std::optional<Preprocessing> preprocessing;
  std::optional<Task> task;
  /// The last stage's graph compiled for `task`, for amble::host. Empty if there is none.
  std::string row_program;

  /// Throws if the plan has no such tensor.
  AMBLE_INTERNAL const TensorSpec& tensor(std::string_view tensor_name) const;
};

}  // namespace amble

#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amble/postamble.h"
#include "amble/preprocessor.h"
#include "amble/task.h"
#include "amble/tensor.h"
#include "host/bound/gate_hint.h"

namespace amble::plan {

inline constexpr std::size_t max_tensors = 10'000;

enum class StageKind {
  device,     ///< A program that a Device runs on raw buffers.
  transform,  ///< A change of type, quantization or layout, on the host.
  graph,      ///< An ONNX graph that runs on the host.
};

inline constexpr std::array<std::string_view, 3> stage_kind_names = {"device", "transform",
                                                                     "graph"};

/// One end of a Copy: how to see the buffer of one of the stage's tensors, and where the box
/// starts.
struct CopyEnd {
  int port = 0;  ///< The tensor's place among the stage's inputs, or among its outputs.
  TensorSpec view;
  Shape corner;  ///< Empty for the origin.

  bool operator==(const CopyEnd&) const = default;
};

/// Moves a box of real values from one view to another. Quantizing, casting, tiling, packing,
/// slicing, reshaping and their inverses are all copies.
struct Copy {
  CopyEnd from;
  CopyEnd to;
  Shape box;

  bool operator==(const Copy&) const = default;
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
  /// out, which the emulator can run. Any other kind is a vendor's binary, which the
  /// table of formats/vendors.h may know. For a transform, the vendor's name for what it does.
  std::string format;
  /// For a transform, all that it does. run_transform of plan/transform.h runs it.
  std::vector<Copy> copies;

  bool operator==(const Stage&) const = default;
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
  std::vector<Stage> stages;                 ///< Each comes after the stages that it reads.
  std::map<std::string, std::string> files;  ///< By relative path, such as "core.onnx".
  /// How a photo becomes the first input. Absent for a model that does not read photos.
  std::optional<Preprocessing> preprocessing;
  /// The lowest and highest value that a build says its photo input takes, where those rule out
  /// `preprocessing` and fit no usual scaling. Photos are refused until the user gives one.
  std::optional<std::array<float, 2>> unexplained_input_range;
  /// The size that boxes refer to, for a model with no `preprocessing`.
  Size frame_size;
  std::optional<Task> task;
  /// The last stage's graph compiled for `task`, for amble::host. Empty if there is none.
  std::string row_program;
  /// Device outputs that only speed up the decoder's scan. No stage needs to read them.
  std::vector<host::GateHint> gate_hints;
  std::optional<Postamble> postamble;
  /// The vendor's manifest that the plan was read from, in JSON, so that a round trip loses
  /// nothing.
  std::string vendor;
  /// The shapes that the model gives to outputs which lie in their buffer under another shape.
  std::map<std::string, Shape> reshapes;

  /// Throws if the plan has no such tensor.
  AMBLE_INTERNAL const TensorSpec& tensor(std::string_view tensor_name) const;
  AMBLE_INTERNAL std::vector<TensorSpec> tensors_named(const std::vector<std::string>& names) const;

  Size input_size() const { return preprocessing ? preprocessing->size : frame_size; }

  /// The tensors that a decoder takes: the last device stage's outputs, in the order of its
  /// buffers, then whatever else the tail or the plan's outputs need.
  AMBLE_INTERNAL std::vector<TensorSpec> decoder_tensors() const;

  /// The last stage, if that is a host graph. Otherwise null.
  AMBLE_INTERNAL const Stage* tail() const;
};

/// Gives tensors new names, all at once, wherever the plan mentions them.
AMBLE_INTERNAL void rename_tensors(Plan& plan, const std::map<std::string, std::string>& new_names);

/// Throws, calling the plan `origin`, unless names are unique, every tensor is written once before
/// it is read, the stages' files are there, and every layout lies inside its buffer. A tensor that
/// only host graphs touch may have sizes of -1.
AMBLE_INTERNAL void check_plan(const Plan& plan, std::string_view origin);

}  // namespace amble::plan

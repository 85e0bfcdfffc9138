#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "amble/compile.h"

// Composes device models and ONNX models into one. Not part of amble::host.
namespace amble {

/// How a vendor's compiler should spread a model over the chip. Amble only records it.
enum class MapMode { minimal, all_processors, multi_pass };

/// A node of an ONNX model, or one of a device model that is not a quantization step.
struct Layer {
  std::string name;
  std::string op;
  bool on_device = false;
  Shape output_shape;  ///< Of its first output, without the batch.

  bool operator==(const Layer&) const = default;
};

/// One tensor's way to a device or back.
struct DataMovement {
  std::string layer;  ///< The device's layer that reads or writes it.
  bool to_device = false;
  std::int64_t bytes = 0;  ///< For one sample, without padding.

  bool operator==(const DataMovement&) const = default;
};

/// A checked ONNX model, in binary or as text. Only its batch may be symbolic.
class AMBLE_API OnnxModel {
 public:
  static OnnxModel read(const std::filesystem::path& path);
  static OnnxModel parse(std::string_view bytes);

 private:
  friend class DeviceModel;
  friend class HybridModel;
  struct Impl;
  explicit OnnxModel(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

/// A quantized ONNX graph for a target. Each input and output is integer codes, or else a float
/// tensor that the graph quantizes first or dequantizes last.
class AMBLE_API DeviceModel {
 public:
  explicit DeviceModel(const OnnxModel& quantized, const std::string& target = "generic");

  std::vector<Layer> layers() const;
  /// The codes that the device reads and writes.
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;
  const std::string& target() const;
  /// Absent until the model is mapped.
  std::optional<MapMode> mode() const;

  /// Checks the layers and scales against a target, and records both arguments. It takes no
  /// hardware. After a failure, the model is unchanged.
  void map(const std::string& target, MapMode mode = MapMode::all_processors);

  /// Writes the program to `program_path`, which must end in ".bin", and returns the bytes of an
  /// ONNX model that runs it as a custom node.
  std::string generate_inference_model(const std::filesystem::path& program_path) const;

 private:
  friend class HybridModel;
  struct Impl;
  explicit DeviceModel(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

using SubModel = std::variant<OnnxModel, DeviceModel>;

/// Sub-models, each fed by outputs of earlier ones. A call that throws leaves it unchanged.
class AMBLE_API HybridModel {
 public:
  explicit HybridModel(const std::vector<SubModel>& models = {}, std::string name = "HybridModel");

  /// Splits and quantizes a model as `compile` does. Its inputs and outputs stay the model's own.
  static HybridModel partition(const std::filesystem::path& model, const CompileOptions& options);

  /// The stages of a package from `compile`. Its inputs are the package's, so they lie behind any
  /// preamble that was folded into the preprocessing.
  static HybridModel from_package(const std::filesystem::path& package);

  /// Connects the model's inputs to the outputs of the layers named in `inbound`, or else to all
  /// that are open. Its layers need names that no other layer has.
  void add(const SubModel& model, const std::vector<std::string>& inbound = {});

  const std::string& name() const;
  std::vector<Layer> layers() const;
  Layer get_layer(std::string_view layer_name) const;
  std::vector<DeviceModel> device_models() const;

  /// Without the batch.
  std::vector<Shape> input_shapes() const;
  std::vector<Shape> output_shapes() const;

  /// The values that no sub-model reads, as the exported model gives them. Their shapes include
  /// the batch, which is -1 where it stays symbolic.
  std::vector<TensorSpec> outputs() const;

  /// The layers whose outputs are open, in the order of the outputs.
  std::vector<std::string> output_layers() const;
  /// Takes those layers in another order, which lasts until the next call of add.
  void set_output_order(const std::vector<std::string>& layer_names);

  /// Maps every device model. An error names the one that fails.
  void map(const std::string& target, MapMode mode = MapMode::all_processors);

  std::vector<DataMovement> compute_data_movement() const;

  /// Returns the bytes of one checked ONNX model, and writes the programs of its custom nodes to
  /// `folder` as PREFIX_N.bin. ONNX Runtime runs it once libamble_ops is registered. The batch
  /// stays symbolic if it is so in every sub-model.
  std::string generate_inference_model(const std::filesystem::path& folder = ".",
                                       const std::string& prefix = "program") const;

  /// Writes that model to `path`, and its programs beside it as STEM_program_N.bin. Either all of
  /// these files are replaced, or none is.
  void save(const std::filesystem::path& path) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace amble

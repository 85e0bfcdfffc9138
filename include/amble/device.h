#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "amble/tensor.h"

namespace amble {

/// One device stage of a model, as its package or build describes it.
struct Program {
  std::string name;
  /// "onnx" is a quantized ONNX graph, float in and float out, whose inputs and outputs are the
  /// tensors below, in order. Any other format is a vendor's binary.
  std::string format;
  std::string_view bytes;  ///< Borrowed for the call to load. Empty if the model does not hold it.
  /// The tensors as the model knows them. A device may store them in its own way.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

/// Memory that both the host and a device can reach. It is freed with the last copy of `owner`.
struct DeviceBuffer {
  MutableBytes bytes;
  std::uint64_t address = 0;  ///< Where the device sees the first byte.
  std::shared_ptr<void> owner;
};

/// Which way a buffer's contents travel.
enum class Direction { to_device, to_host };

/// One instance of a program, ready to run. It serves one call at a time, from any thread.
class AMBLE_API LoadedProgram {
 public:
  /// Tensors that differ from the Program's are the device's own description. `describes_itself`
  /// says the same of tensors that a runtime has reported and that happen to be equal to those.
  LoadedProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                bool describes_itself = false);
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;
  virtual ~LoadedProgram();

  /// The tensors as the device really stores them, with its own names, order, types, scales and
  /// layouts. A Model matches them to the Program's by running the package's witness photo. With
  /// no witness it goes by name, or else by shape, and refuses a tie.
  const std::vector<TensorSpec>& inputs() const { return inputs_; }
  const std::vector<TensorSpec>& outputs() const { return outputs_; }
  bool describes_itself() const { return describes_itself_; }

  /// Takes a buffer for each tensor, or for each group that shares one, and returns when the
  /// outputs are written. Throws if a buffer is missing or short, or if the device fails.
  void run(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs);

  /// For a runtime whose memory belongs to one instance: zeroed memory for an input (`to_device`)
  /// or an output, aligned to 64 bytes. A Model then runs this instance on no other memory, and
  /// frees the buffers before the instance. By default the buffer is empty, and a Model asks
  /// Device::allocate.
  virtual DeviceBuffer allocate(std::size_t size, Direction direction);

 private:
  /// For caches that are not coherent. `run` hands every buffer to the device before it executes
  /// the program, and each output back to the host afterwards. By default it does nothing.
  virtual void sync(Bytes buffer, Direction direction);

  /// The buffers have been checked, and are in the order of inputs() and outputs().
  virtual void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) = 0;

  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  std::vector<std::int64_t> input_sizes_;
  std::vector<std::int64_t> output_sizes_;
  bool describes_itself_;
};

/// An accelerator, or what stands in for one. Any thread may call it. Programs and buffers stay
/// valid after the device object is gone.
class AMBLE_API Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device();

  virtual std::string name() const = 0;

  /// Each call makes an instance of its own, which may run at the same time as the others.
  virtual std::unique_ptr<LoadedProgram> load(const Program& program) = 0;

  /// Zeroed memory, aligned to 64 bytes. By default it is the host's, and its address is the
  /// pointer. Throws if the bank does not exist or is full.
  virtual DeviceBuffer allocate(std::size_t size, int bank);
  virtual int memory_banks() const { return 1; }
};

using DeviceFunction = std::function<void(const Program& program, std::span<const Bytes> inputs,
                                          std::span<const MutableBytes> outputs)>;

/// A device that calls `function` for each run, with buffers laid out as `program` says.
AMBLE_API std::shared_ptr<Device> make_device(std::string name, DeviceFunction function);

/// The same for a model with one device stage, and a function whose buffers are as its runtime
/// reports them. A side that is left empty is as the model describes it.
AMBLE_API std::shared_ptr<Device> make_device(std::string name, DeviceFunction function,
                                              std::vector<TensorSpec> inputs,
                                              std::vector<TensorSpec> outputs);

/// Opens a device, given the ARGUMENT (or "") and the options of NAME:ARGUMENT,KEY=VALUE.
using DeviceOpener = std::function<std::shared_ptr<Device>(
    const std::string& argument, const std::map<std::string, std::string>& options)>;

/// Makes open_device know `name`, for the whole process. It replaces an earlier device of that
/// name. A name has letters, digits, '_', '-' and '.'.
AMBLE_API void register_device(const std::string& name, DeviceOpener open);

/// The registered devices and the plug-ins on the search path, sorted.
AMBLE_API std::vector<std::string> device_names();

/// Opens a device by the text that `--device` takes: NAME[:ARGUMENT][,KEY=VALUE...], such as
/// "replay:frames.bin,latency=1.2". It looks for a registered device, then for a plug-in, and then,
/// if AMBLE_PYTHON names an interpreter, for a device written in Python. Linking amble::amble
/// registers "emulator" and "onnxruntime".
AMBLE_API std::shared_ptr<Device> open_device(std::string_view description);

}  // namespace amble

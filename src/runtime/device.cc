#include "amble/device.h"

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/tensor_spec.h"

namespace amble {
namespace {

std::vector<TensorSpec> all_checked(std::vector<TensorSpec> tensors) {
  for (TensorSpec& tensor : tensors) tensor = checked(std::move(tensor));
  return tensors;
}

template <typename Buffer>
void require_buffers(std::span<const Buffer> buffers, const std::vector<std::int64_t>& sizes,
                     std::string_view side) {
  if (buffers.size() != sizes.size()) {
    fail(ErrorCode::invalid_argument, "the program takes {} {} buffers, but was given {}",
         sizes.size(), side, buffers.size());
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (std::ssize(buffers[i]) >= sizes[i]) continue;
    fail(ErrorCode::invalid_argument,
         "{} buffer {} has {} bytes, but its layout takes {}; pass the whole buffer, padding "
         "included",
         side, i, buffers[i].size(), sizes[i]);
  }
}

class FunctionProgram final : public LoadedProgram {
 public:
  FunctionProgram(const Program& program, DeviceFunction function,
                  const std::vector<TensorSpec>& own_inputs,
                  const std::vector<TensorSpec>& own_outputs)
      : LoadedProgram(own_inputs.empty() ? program.inputs : own_inputs,
                      own_outputs.empty() ? program.outputs : own_outputs,
                      !own_inputs.empty() || !own_outputs.empty()),
        bytes_(program.bytes),
        program_{program.name, program.format, bytes_, inputs(), outputs()},
        function_(std::move(function)) {}

 private:
  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    function_(program_, inputs, outputs);
  }

  std::string bytes_;
  Program program_;
  DeviceFunction function_;
};

class FunctionDevice final : public Device {
 public:
  FunctionDevice(std::string name, DeviceFunction function, std::vector<TensorSpec> inputs,
                 std::vector<TensorSpec> outputs)
      : name_(std::move(name)),
        function_(std::move(function)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  std::string name() const override { return name_; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    return std::make_unique<FunctionProgram>(program, function_, inputs_, outputs_);
  }

 private:
  std::string name_;
  DeviceFunction function_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
};

}  // namespace

LoadedProgram::LoadedProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                             bool describes_itself)
    : inputs_(all_checked(std::move(inputs))),
      outputs_(all_checked(std::move(outputs))),
      input_sizes_(map_buffers(inputs_).sizes),
      output_sizes_(map_buffers(outputs_).sizes),
      describes_itself_(describes_itself) {}

LoadedProgram::~LoadedProgram() = default;

void LoadedProgram::run(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) {
  require_buffers(inputs, input_sizes_, "input");
  require_buffers(outputs, output_sizes_, "output");
  for (const Bytes buffer : inputs) sync(buffer, Direction::to_device);
  // Otherwise a cache line that the host has written could later land on the device's results.
  for (const Bytes buffer : outputs) sync(buffer, Direction::to_device);
  execute(inputs, outputs);
  for (const Bytes buffer : outputs) sync(buffer, Direction::to_host);
}

DeviceBuffer LoadedProgram::allocate(std::size_t /*size*/, Direction /*direction*/) {
  return {};
}

void LoadedProgram::sync(Bytes /*buffer*/, Direction /*direction*/) {}

Device::~Device() = default;

DeviceBuffer Device::allocate(std::size_t size, int bank) {
  if (bank < 0 || bank >= memory_banks()) {
    fail(ErrorCode::invalid_argument, "device '{}' has no memory bank {}; it has {}", name(), bank,
         memory_banks());
  }
  if (size > limits::bytes) {
    fail(ErrorCode::limit, "a buffer of {} bytes is past the limit of {}", size, limits::bytes);
  }
  // calloc leaves the pages of a large buffer untouched until they are used.
  constexpr std::size_t alignment = 64;
  std::size_t space = size + alignment;
  const std::shared_ptr<void> owner(std::calloc(space, 1), std::free);
  if (!owner) fail(ErrorCode::device, "no memory is left for a buffer of {} bytes", size);
  void* start = owner.get();
  std::align(alignment, size, start, space);
  return {{static_cast<std::byte*>(start), size}, reinterpret_cast<std::uintptr_t>(start), owner};
}

std::shared_ptr<Device> make_device(std::string name, DeviceFunction function) {
  return make_device(std::move(name), std::move(function), {}, {});
}

std::shared_ptr<Device> make_device(std::string name, DeviceFunction function,
                                    std::vector<TensorSpec> inputs,
                                    std::vector<TensorSpec> outputs) {
  if (!function) fail(ErrorCode::invalid_argument, "device '{}' needs a function to call", name);
  return std::make_shared<FunctionDevice>(std::move(name), std::move(function), std::move(inputs),
                                          std::move(outputs));
}

}  // namespace amble

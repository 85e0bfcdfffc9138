// A device written in Python, for a program that is not. It lives in a child process, so neither
// side's libraries can conflict with the other's.
#include "base/tensor_spec.h"
#include "devices/devices.h"
#include "devices/python/channel.h"
#include "devices/python/process.h"

namespace amble::devices {
namespace {

class RemoteProgram final : public LoadedProgram {
 public:
  RemoteProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs, bool described,
                std::shared_ptr<PythonProcess> process, Channel channel)
      : LoadedProgram(std::move(inputs), std::move(outputs), described),
        process_(std::move(process)),
        channel_(std::move(channel)),
        input_bytes_(map_buffers(this->inputs()).sizes),
        output_bytes_(map_buffers(this->outputs()).sizes) {}

  // The child closes its end once it has unloaded the instance.
  ~RemoteProgram() override {
    channel_.finish();
    channel_.has_more();
  }

 private:
  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    channel_.send_text("");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      channel_.send_bytes(inputs[i].first(input_bytes_[i]));
    }
    channel_.receive_answer();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      channel_.receive_bytes(outputs[i].first(output_bytes_[i]));
    }
  }

  std::shared_ptr<PythonProcess> process_;
  Channel channel_;
  std::vector<std::int64_t> input_bytes_;
  std::vector<std::int64_t> output_bytes_;
};

class RemoteDevice final : public Device {
 public:
  RemoteDevice(std::string name, std::shared_ptr<PythonProcess> process)
      : name_(std::move(name)), process_(std::move(process)) {}

  std::string name() const override { return name_; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    Channel channel = connect();
    channel.send_text(program.name);
    channel.send_text(program.format);
    channel.send_text(program.bytes);
    channel.send_tensors(program.inputs);
    channel.send_tensors(program.outputs);
    channel.receive_answer();
    std::vector<TensorSpec> inputs = channel.receive_tensors();
    std::vector<TensorSpec> outputs = channel.receive_tensors();
    const bool described = !channel.receive_text().empty();
    return std::make_unique<RemoteProgram>(std::move(inputs), std::move(outputs), described,
                                           process_, std::move(channel));
  }

 private:
  // Only the child may keep the other end, or its death would go unnoticed.
  Channel connect() const {
    auto [ours, theirs] = Channel::make_pair();
    process_->control().send_channel(theirs);
    return std::move(ours);
  }

  std::string name_;
  std::shared_ptr<PythonProcess> process_;
};

}  // namespace

std::shared_ptr<Device> open_in_python(const std::string& interpreter,
                                       const std::string& description) {
  const std::shared_ptr<PythonProcess> process =
      start_python(interpreter, "amble._device", description);
  if (!process) return nullptr;
  process->control().receive_answer();
  return std::make_shared<RemoteDevice>(process->control().receive_text(), process);
}

}  // namespace amble::devices

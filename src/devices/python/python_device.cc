// A device written in Python, for a program that is not. It lives in a child process, so neither
// side's libraries can conflict with the other's.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/tensor_spec.h"
#include "devices/devices.h"
#include "devices/python/channel.h"

namespace amble::devices {
namespace {

// The first line keeps Python from importing files of the working folder. An interpreter that
// lacks the package ends quietly, since the user may only have mistyped a device's name.
constexpr const char* start_script = R"(
import sys; sys.path = [folder for folder in sys.path if folder]
import importlib.util
if importlib.util.find_spec("amble"):
    from amble._device import serve
    serve(sys.argv[1])
)";

// The child, which the device and its instances keep alive.
class Process {
 public:
  Process(Channel control, pid_t id) : control_(std::move(control)), id_(id) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    control_.finish();
    TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }

  const Channel& control() const { return control_; }

 private:
  Channel control_;
  pid_t id_;
};

// Null if the interpreter cannot be started. What the child prints goes to standard error, so that
// a vendor's chatter cannot end up among a command's results.
std::shared_ptr<Process> start(const std::string& interpreter, const std::string& description) {
  auto [ours, theirs] = Channel::make_pair();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.descriptor(), control_descriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const std::array<const char*, 6> arguments = {interpreter.c_str(), "-u",   "-c", start_script,
                                                description.c_str(), nullptr};
  pid_t id = 0;
  const int status = posix_spawnp(&id, interpreter.c_str(), &actions, nullptr,
                                  const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 ? std::make_shared<Process>(std::move(ours), id) : nullptr;
}

class RemoteProgram final : public LoadedProgram {
 public:
  RemoteProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                std::shared_ptr<Process> process, Channel channel)
      : LoadedProgram(std::move(inputs), std::move(outputs)),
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

  std::shared_ptr<Process> process_;
  Channel channel_;
  std::vector<std::int64_t> input_bytes_;
  std::vector<std::int64_t> output_bytes_;
};

class RemoteDevice final : public Device {
 public:
  RemoteDevice(std::string name, std::shared_ptr<Process> process)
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
    return std::make_unique<RemoteProgram>(std::move(inputs), std::move(outputs), process_,
                                           std::move(channel));
  }

 private:
  // Only the child may keep the other end, or its death would go unnoticed.
  Channel connect() const {
    auto [ours, theirs] = Channel::make_pair();
    process_->control().send_channel(theirs);
    return std::move(ours);
  }

  std::string name_;
  std::shared_ptr<Process> process_;
};

}  // namespace

std::shared_ptr<Device> open_in_python(const std::string& interpreter,
                                       const std::string& description) {
  const std::shared_ptr<Process> process = start(interpreter, description);
  if (!process || !process->control().has_more()) return nullptr;
  process->control().receive_text();
  process->control().receive_answer();
  return std::make_shared<RemoteDevice>(process->control().receive_text(), process);
}

}  // namespace amble::devices

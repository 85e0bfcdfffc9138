// The child's side of python_device.cc.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/tensor_spec.h"
#include "devices/devices.h"
#include "devices/python/channel.h"
#include "runtime/instance.h"

namespace amble::devices {
namespace {

constexpr unsigned seconds_to_exit = 5;

// The instance's own memory where it has some, so that the socket fills and drains that directly.
std::vector<DeviceBuffer> buffers_for(runtime::Instance& instance, Direction direction) {
  const LoadedProgram& program = instance.program();
  const auto& tensors = direction == Direction::to_device ? program.inputs() : program.outputs();
  std::vector<DeviceBuffer> buffers;
  for (const std::size_t size : map_buffers(tensors).sizes) {
    DeviceBuffer& buffer = buffers.emplace_back(instance.allocate(size, direction));
    if (buffer.bytes.empty()) {
      const auto memory = std::make_shared<std::vector<std::byte>>(size);
      buffer = {.bytes = *memory, .owner = memory};
    }
    buffer.bytes = buffer.bytes.first(size);
  }
  return buffers;
}

std::optional<runtime::Instance> load_asked(Device& device, const Channel& channel) {
  Program program = {.name = channel.receive_text(), .format = channel.receive_text()};
  const std::string bytes = channel.receive_text();
  program.bytes = bytes;
  program.inputs = channel.receive_tensors();
  program.outputs = channel.receive_tensors();
  std::optional<runtime::Instance> instance;
  if (channel.answer([&] { instance.emplace(device.load(program)); })) {
    channel.send_tensors(instance->program().inputs());
    channel.send_tensors(instance->program().outputs());
    channel.send_text(instance->program().describes_itself() ? "described" : "");
  }
  return instance;
}

void run_asked(runtime::Instance& instance, const Channel& channel) {
  const std::vector<DeviceBuffer> inputs = buffers_for(instance, Direction::to_device);
  const std::vector<DeviceBuffer> outputs = buffers_for(instance, Direction::to_host);
  std::vector<Bytes> reads(inputs.size());
  std::vector<MutableBytes> writes(outputs.size());
  std::ranges::transform(inputs, reads.begin(), &DeviceBuffer::bytes);
  std::ranges::transform(outputs, writes.begin(), &DeviceBuffer::bytes);
  while (channel.has_more()) {
    channel.receive_text();
    for (const DeviceBuffer& buffer : inputs) channel.receive_bytes(buffer.bytes);
    if (!channel.answer([&] { instance.run(reads, writes); })) continue;
    for (const DeviceBuffer& buffer : outputs) channel.send_bytes(buffer.bytes);
  }
}

// The device is let go before the channel closes, which is what the parent waits for.
void serve_instance(std::shared_ptr<Device> shared, const Channel& channel) {
  const std::shared_ptr<Device> device = std::move(shared);
  try {
    if (auto instance = load_asked(*device, channel)) run_asked(*instance, channel);
  } catch (const Error&) {
    return;  // The parent has gone, so there is nobody to tell.
  }
}

}  // namespace

void serve_parent(std::string_view description) {
  const Channel control(control_descriptor);
  fcntl(control_descriptor, F_SETFD, FD_CLOEXEC);
  control.send_text("");
  // Ctrl-C reaches both processes. It ends this one while the device opens. Later the parent
  // decides, and this one follows when the control channel ends.
  std::signal(SIGINT, SIG_DFL);
  std::shared_ptr<Device> device;
  if (control.answer([&] { device = open_device(description); })) {
    std::signal(SIGINT, SIG_IGN);
    control.send_text(device->name());
    while (std::optional<Channel> channel = control.receive_channel()) {
      std::thread(serve_instance, device, std::move(*channel)).detach();
    }
  }
  alarm(seconds_to_exit);  // A device that hangs must not keep the process alive.
}

}  // namespace amble::devices

// The child's side of python_device.cc.
#include <fcntl.h>
#include <unistd.h>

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

std::vector<std::vector<std::byte>> buffers_for(const std::vector<TensorSpec>& tensors) {
  const std::vector<std::int64_t> sizes = map_buffers(tensors).sizes;
  std::vector<std::vector<std::byte>> buffers;
  buffers.reserve(sizes.size());
  for (const std::int64_t size : sizes) buffers.emplace_back(size);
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
  }
  return instance;
}

void run_asked(runtime::Instance& instance, const Channel& channel) {
  std::vector<std::vector<std::byte>> inputs = buffers_for(instance.program().inputs());
  std::vector<std::vector<std::byte>> outputs = buffers_for(instance.program().outputs());
  const std::vector<Bytes> reads(inputs.begin(), inputs.end());
  const std::vector<MutableBytes> writes(outputs.begin(), outputs.end());
  while (channel.has_more()) {
    channel.receive_text();
    for (std::vector<std::byte>& buffer : inputs) channel.receive_bytes(buffer);
    if (!channel.answer([&] { instance.run(reads, writes); })) continue;
    for (const std::vector<std::byte>& buffer : outputs) channel.send_bytes(buffer);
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

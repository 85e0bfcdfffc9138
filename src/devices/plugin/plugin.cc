#include <algorithm>
#include <cstring>
#include <mutex>

#include "amble/device_plugin.h"
#include "base/element.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "devices/devices.h"
#include "devices/library.h"

namespace amble {
namespace {

static_assert(AMBLE_PLUGIN_MAX_RANK == limits::rank);

// An open device, which its instances and buffers keep open.
struct Connection {
  Connection(std::string device_name, const amble_plugin& functions)
      : name(std::move(device_name)), plugin(functions) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    if (device != nullptr) plugin.close(device);
  }

  [[noreturn]] void report(std::string_view action, const amble_plugin_error& error) const {
    std::string cause(error.message, strnlen(error.message, sizeof(error.message)));
    std::ranges::replace(cause, '\n', ' ');
    cause.erase(cause.find_last_not_of(' ') + 1);
    fail(ErrorCode::device, "device '{}' cannot {}: {}", name, action,
         cause.empty() ? "it gives no cause" : cause);
  }

  std::string name;
  amble_plugin plugin;
  amble_plugin_device* device = nullptr;
  std::mutex mutex;
};

std::vector<amble_plugin_tensor> to_c(const std::vector<TensorSpec>& specs) {
  const BufferMap map = map_buffers(specs);
  std::vector<amble_plugin_tensor> tensors;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const std::size_t buffer = map.buffer_of_tensor[i];
    tensors.push_back({.name = specs[i].name.c_str(),
                       .rank = specs[i].shape.size(),
                       .shape = specs[i].shape.data(),
                       .type = std::data(type_name(specs[i].type)),  // A whole string literal.
                       .buffer = buffer,
                       .buffer_size = static_cast<std::size_t>(map.sizes[buffer])});
  }
  return tensors;
}

TensorSpec stored_as(const TensorSpec& planned, const amble_plugin_storage& storage) {
  if (storage.type == nullptr) return planned;
  TensorSpec spec = {.name = planned.name, .shape = planned.shape};
  spec.type = parse_enum<ElementType>(storage.type, type_names,
                                      text("the plug-in's type for tensor '{}'", planned.name),
                                      ErrorCode::device);
  if (storage.scale != 0) spec.quantization = {{storage.scale}, {storage.zero_point}};
  if (storage.order == nullptr) return spec;
  LayoutOptions options = {.block = storage.block};
  for (std::size_t axis = 0; axis < std::min<std::size_t>(spec.shape.size(), limits::rank);
       ++axis) {
    options.padding.push_back({.after = storage.padding[axis]});
  }
  spec.layout = make_layout(spec.type, spec.shape, storage.order, options);
  return spec;
}

std::vector<TensorSpec> stored_as(std::vector<TensorSpec> specs,
                                  const std::vector<amble_plugin_tensor>& tensors) {
  for (std::size_t i = 0; i < specs.size(); ++i) specs[i] = stored_as(specs[i], tensors[i].storage);
  return specs;
}

class PluginProgram final : public LoadedProgram {
 public:
  PluginProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                std::shared_ptr<Connection> connection,
                std::shared_ptr<amble_plugin_instance> instance)
      : LoadedProgram(std::move(inputs), std::move(outputs)),
        connection_(std::move(connection)),
        instance_(std::move(instance)) {}

 private:
  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    reads_.clear();
    writes_.clear();
    for (const Bytes buffer : inputs) reads_.push_back(buffer.data());
    for (const MutableBytes buffer : outputs) writes_.push_back(buffer.data());
    amble_plugin_error error = {};
    if (connection_->plugin.run(instance_.get(), reads_.data(), writes_.data(), &error) != 0) {
      connection_->report("run the program", error);
    }
  }

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<amble_plugin_instance> instance_;
  std::vector<const void*> reads_;
  std::vector<void*> writes_;
};

class PluginDevice final : public Device {
 public:
  explicit PluginDevice(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  std::string name() const override { return connection_->name; }
  int memory_banks() const override { return std::max(connection_->plugin.memory_banks, 1); }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    std::vector<amble_plugin_tensor> inputs = to_c(program.inputs);
    std::vector<amble_plugin_tensor> outputs = to_c(program.outputs);
    amble_plugin_program described = {.name = program.name.c_str(),
                                      .format = program.format.c_str(),
                                      .bytes = program.bytes.data(),
                                      .size = program.bytes.size(),
                                      .inputs = inputs.data(),
                                      .input_count = inputs.size(),
                                      .outputs = outputs.data(),
                                      .output_count = outputs.size()};
    amble_plugin_error error = {};
    std::unique_lock lock(connection_->mutex);
    amble_plugin_instance* loaded =
        connection_->plugin.load(connection_->device, &described, &error);
    lock.unlock();
    if (loaded == nullptr) connection_->report(text("load stage '{}'", program.name), error);
    const std::shared_ptr<amble_plugin_instance> instance(
        loaded, [connection = connection_](amble_plugin_instance* finished) {
          const std::lock_guard guard(connection->mutex);
          connection->plugin.unload(finished);
        });
    return std::make_unique<PluginProgram>(stored_as(program.inputs, inputs),
                                           stored_as(program.outputs, outputs), connection_,
                                           instance);
  }

  DeviceBuffer allocate(std::size_t size, int bank) override {
    // The default refuses what is out of range.
    const bool in_range = bank >= 0 && bank < memory_banks() && size <= limits::bytes;
    if (connection_->plugin.allocate == nullptr || !in_range) return Device::allocate(size, bank);
    amble_plugin_error error = {};
    std::uint64_t address = 0;
    std::unique_lock lock(connection_->mutex);
    void* memory = connection_->plugin.allocate(connection_->device, size, bank, &address, &error);
    lock.unlock();
    if (memory == nullptr) connection_->report(text("allocate {} bytes", size), error);
    std::memset(memory, 0, size);
    const auto release = [connection = connection_](void* finished) {
      const std::lock_guard guard(connection->mutex);
      connection->plugin.release(connection->device, finished);
    };
    return {{static_cast<std::byte*>(memory), size}, address, {memory, release}};
  }

 private:
  std::shared_ptr<Connection> connection_;
};

const amble_plugin& load_functions(const std::filesystem::path& library) {
  const auto entry =
      reinterpret_cast<decltype(&amble_device_plugin)>(load_symbol(library, "amble_device_plugin"));
  const amble_plugin* plugin = entry();
  if (plugin == nullptr || plugin->version != AMBLE_PLUGIN_VERSION) {
    fail(ErrorCode::unsupported,
         "'{}' is a plug-in of version {}, but Amble takes version {}; build it again",
         library.string(), plugin == nullptr ? 0 : plugin->version, AMBLE_PLUGIN_VERSION);
  }
  const bool complete = plugin->open && plugin->close && plugin->load && plugin->unload &&
                        plugin->run && !plugin->allocate == !plugin->release;
  if (!complete) {
    fail(ErrorCode::unsupported,
         "plug-in '{}' lacks a function that amble/device_plugin.h requires", library.string());
  }
  return *plugin;
}

}  // namespace

std::shared_ptr<Device> open_plugin(const std::filesystem::path& library,
                                    const DeviceDescription& description) {
  const std::string name = description.argument.empty()
                               ? description.name
                               : description.name + ":" + description.argument;
  auto connection = std::make_shared<Connection>(name, load_functions(library));
  std::vector<amble_plugin_option> options;
  options.reserve(description.options.size());
  for (const auto& [key, value] : description.options) {
    options.push_back({key.c_str(), value.c_str()});
  }
  amble_plugin_error error = {};
  connection->device =
      connection->plugin.open(description.argument.c_str(), options.data(), options.size(), &error);
  if (connection->device == nullptr) connection->report("be opened", error);
  return std::make_shared<PluginDevice>(std::move(connection));
}

}  // namespace amble

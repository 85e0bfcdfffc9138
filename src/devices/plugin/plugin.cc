#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

#include "amble/device_plugin.h"
#include "base/element.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "devices/devices.h"
#include "devices/library.h"
#include "devices/plugin/c_tensor.h"

namespace amble::devices {
namespace {

static_assert(AMBLE_TO_HOST == static_cast<int>(Direction::to_host));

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
  amble_tensor tensor = {.name = planned.name.c_str(),
                         .rank = static_cast<int>(planned.shape.size()),
                         .order = storage.order,
                         .block = storage.block,
                         .plane_alignment = storage.plane_alignment,
                         .scale = storage.scale,
                         .zero_point = storage.zero_point,
                         .channel_scales = storage.channel_scales,
                         .channel_zero_points = storage.channel_zero_points,
                         .bytes = storage.bytes,
                         .channel_axis = storage.channel_axis};
  std::ranges::copy(checked(planned).shape, tensor.shape);
  std::ranges::copy(storage.pad_before, tensor.pad_before);
  std::ranges::copy(storage.padding, tensor.pad_after);
  std::ranges::copy(storage.strides, tensor.strides);
  TensorDescription description = description_of(tensor);
  description.type = parse_enum<ElementType>(
      storage.type, type_names, text("the plug-in's type for tensor '{}'", planned.name),
      ErrorCode::device);
  return make_spec(description);
}

std::vector<TensorSpec> stored_as(std::vector<TensorSpec> specs,
                                  const std::vector<amble_plugin_tensor>& tensors) {
  for (std::size_t i = 0; i < specs.size(); ++i) specs[i] = stored_as(specs[i], tensors[i].storage);
  return specs;
}

std::vector<TensorSpec> specs_of(const amble_tensor* tensors, std::size_t count) {
  if (tensors == nullptr && count != 0) {
    fail(ErrorCode::device, "the plug-in counts {} tensors, but gives no list of them", count);
  }
  std::vector<TensorSpec> specs;
  specs.reserve(count);
  for (const amble_tensor& tensor : std::span(tensors, count)) specs.push_back(spec_of(tensor));
  return specs;
}

class PluginProgram final : public LoadedProgram {
 public:
  PluginProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs,
                std::shared_ptr<Connection> connection,
                std::shared_ptr<amble_plugin_instance> instance)
      : LoadedProgram(std::move(inputs), std::move(outputs),
                      connection->plugin.describe != nullptr),
        connection_(std::move(connection)),
        instance_(std::move(instance)) {}

  DeviceBuffer allocate(std::size_t size, Direction direction) override {
    if (connection_->plugin.allocate_for_instance == nullptr) return {};
    amble_plugin_error error = {};
    std::unique_lock lock(connection_->mutex);
    void* memory = connection_->plugin.allocate_for_instance(
        instance_.get(), size, static_cast<amble_plugin_direction>(direction), &error);
    lock.unlock();
    if (memory == nullptr) connection_->report(text("allocate {} bytes", size), error);
    std::memset(memory, 0, size);
    const auto release = [connection = connection_, instance = instance_](void* finished) {
      const std::lock_guard guard(connection->mutex);
      connection->plugin.release_for_instance(instance.get(), finished);
    };
    return {.bytes = {static_cast<std::byte*>(memory), size}, .owner = {memory, release}};
  }

 private:
  void sync(Bytes buffer, Direction direction) override {
    if (connection_->plugin.sync == nullptr) return;
    amble_plugin_error error = {};
    if (connection_->plugin.sync(instance_.get(), buffer.data(), buffer.size(),
                                 static_cast<amble_plugin_direction>(direction), &error) != 0) {
      connection_->report("sync a buffer", error);
    }
  }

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
    if (connection_->plugin.describe != nullptr) return as_described(instance, program.name);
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
  std::unique_ptr<LoadedProgram> as_described(
      const std::shared_ptr<amble_plugin_instance>& instance, const std::string& stage) const {
    amble_plugin_description description = {};
    amble_plugin_error error = {};
    std::unique_lock lock(connection_->mutex);
    const int status = connection_->plugin.describe(instance.get(), &description, &error);
    lock.unlock();
    if (status != 0) connection_->report(text("describe stage '{}'", stage), error);
    return std::make_unique<PluginProgram>(specs_of(description.inputs, description.input_count),
                                           specs_of(description.outputs, description.output_count),
                                           connection_, instance);
  }

  std::shared_ptr<Connection> connection_;
};

// Errors call the table `origin`.
const amble_plugin& checked_table(const amble_plugin* plugin, const std::string& origin) {
  if (plugin == nullptr || plugin->version != AMBLE_PLUGIN_VERSION) {
    fail(ErrorCode::unsupported,
         "'{}' is a plug-in of version {}, but Amble takes version {}; build it again", origin,
         plugin == nullptr ? 0 : plugin->version, AMBLE_PLUGIN_VERSION);
  }
  const bool complete = plugin->open && plugin->close && plugin->load && plugin->unload &&
                        plugin->run && !plugin->allocate == !plugin->release &&
                        !plugin->allocate_for_instance == !plugin->release_for_instance;
  if (!complete) {
    fail(ErrorCode::unsupported,
         "plug-in '{}' lacks a function that amble/device_plugin.h requires", origin);
  }
  return *plugin;
}

std::shared_ptr<Device> connect(const amble_plugin& plugin, const DeviceDescription& description) {
  const std::string name = description.argument.empty()
                               ? description.name
                               : description.name + ":" + description.argument;
  auto connection = std::make_shared<Connection>(name, plugin);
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

}  // namespace

std::shared_ptr<Device> open_plugin(const std::filesystem::path& library,
                                    const DeviceDescription& description) {
  const auto entry =
      reinterpret_cast<decltype(&amble_device_plugin)>(load_symbol(library, "amble_device_plugin"));
  return connect(checked_table(entry(), library.string()), description);
}

void register_plugin(const std::string& name, const amble_plugin& plugin) {
  register_device(name, [name, table = checked_table(&plugin, name)](const auto& argument,
                                                                     const auto& options) {
    return connect(table, {name, argument, options});
  });
}

}  // namespace amble::devices

// Devices written in Python, and the registry.
#include "devices.h"

#include <nanobind/stl/map.h>

#include <algorithm>

#include "base/error.h"
#include "devices/devices.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using Tensors = std::vector<TensorSpec>;

// Memory that a Python runtime owns, with the function that runs the program on it.
struct BufferSet {
  struct Buffer {
    Direction direction;
    MutableBytes bytes;
    bool handed_out = false;
  };

  std::shared_ptr<nb::object> owner;  // The Buffers of _device.py, which keep the memory alive.
  std::vector<Buffer> buffers;        // The inputs, and then the outputs.

  Buffer* find_free(std::size_t size, Direction direction) {
    const auto found = std::ranges::find_if(buffers, [&](const Buffer& buffer) {
      return !buffer.handed_out && buffer.direction == direction && buffer.bytes.size() == size;
    });
    return found == buffers.end() ? nullptr : &*found;
  }

  bool is(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) const {
    auto own = buffers.begin();
    const auto is_next = [&](Bytes given) { return given.data() == (own++)->bytes.data(); };
    return std::ranges::all_of(inputs, is_next) && std::ranges::all_of(outputs, is_next);
  }
};

class PythonProgram final : public LoadedProgram {
 public:
  PythonProgram(std::string device, std::string stage, nb::object function, Tensors inputs,
                Tensors outputs, bool described, nb::object allocator)
      : LoadedProgram(std::move(inputs), std::move(outputs), described),
        device_(std::move(device)),
        stage_(std::move(stage)),
        function_(share(std::move(function))),
        allocator_(allocator.is_none() ? nullptr : share(std::move(allocator))),
        input_arrays_(storages_of(this->inputs())),
        output_arrays_(storages_of(this->outputs())) {}

  // A model asks for all the buffers of one job in turn, so each job gets one whole set.
  DeviceBuffer allocate(std::size_t size, Direction direction) override {
    if (!allocator_) return {};
    if (sets_.empty() || sets_.back().find_free(size, direction) == nullptr) {
      call_python(ErrorCode::device, device_, [&] { sets_.push_back(new_set()); });
    }
    BufferSet::Buffer* buffer = sets_.back().find_free(size, direction);
    if (buffer == nullptr) return {};
    buffer->handed_out = true;
    std::ranges::fill(buffer->bytes, std::byte{0});
    return {buffer->bytes, reinterpret_cast<std::uintptr_t>(buffer->bytes.data()),
            sets_.back().owner};
  }

 private:
  BufferSet new_set() const {
    const nb::object made = parking_at_exit([&] { return (*allocator_)(); });
    BufferSet set = {.owner = share(made)};
    const auto add = [&](const char* side, const std::vector<Storage>& storages,
                         Direction direction) {
      const std::vector<nb::object> arrays = as_list(made.attr(side));
      if (arrays.size() != storages.size()) {
        fail(ErrorCode::device, "the device allocated {} {}, but stage '{}' has {}", arrays.size(),
             side, stage_, storages.size());
      }
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        const Borrowed memory = storages[i].borrow(arrays[i], Borrowed::Access::write);
        set.buffers.push_back({direction, memory.bytes().first(storages[i].bytes)});
      }
    };
    add("inputs", input_arrays_, Direction::to_device);
    add("outputs", output_arrays_, Direction::to_host);
    return set;
  }

  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    const auto set =
        std::ranges::find_if(sets_, [&](const BufferSet& own) { return own.is(inputs, outputs); });
    call_python(ErrorCode::device, device_, [&] {
      if (set == sets_.end()) return call(inputs, outputs);
      parking_at_exit([&] { return set->owner->attr("run")(); });
    });
  }

  // The function gets copies of the inputs, since it may keep them and the buffers will be reused.
  void call(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) const {
    nb::list arrays;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Storage& storage = input_arrays_[i];
      const Bytes bytes = inputs[i].first(storage.bytes);
      arrays.append(to_array({"", storage.type, storage.shape, {bytes.begin(), bytes.end()}}));
    }
    const std::vector<nb::object> results =
        as_list(parking_at_exit([&] { return (*function_)(arrays); }));
    if (results.size() != outputs.size()) {
      fail(ErrorCode::device, "the device returned {} buffers, but stage '{}' has {} outputs",
           results.size(), stage_, outputs.size());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Borrowed result = output_arrays_[i].borrow(results[i], Borrowed::Access::read);
      std::copy_n(result.bytes().begin(), output_arrays_[i].bytes, outputs[i].begin());
    }
  }

  std::string device_;  // As errors call it.
  std::string stage_;
  std::shared_ptr<nb::object> function_;
  std::shared_ptr<nb::object> allocator_;  // Null if the runtime lends no memory.
  std::vector<Storage> input_arrays_;
  std::vector<Storage> output_arrays_;
  std::vector<BufferSet> sets_;
};

// `load` takes the fields of a Program, and returns a LoadedProgram of _device.py.
class PythonDevice final : public Device {
 public:
  PythonDevice(std::string name, nb::object load)
      : name_(std::move(name)), load_(share(std::move(load))) {}

  std::string name() const override { return name_; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    const std::string who = text("device '{}'", name_);
    std::unique_ptr<LoadedProgram> loaded;
    call_python(ErrorCode::device, who, [&] {
      const nb::bytes bytes(program.bytes.data(), program.bytes.size());
      const nb::object answer = parking_at_exit([&] {
        return (*load_)(program.name, program.format, bytes, Tensors(program.inputs),
                        Tensors(program.outputs));
      });
      const auto inputs = nb::cast<std::optional<Tensors>>(answer.attr("inputs"));
      const auto outputs = nb::cast<std::optional<Tensors>>(answer.attr("outputs"));
      loaded = std::make_unique<PythonProgram>(
          who, program.name, answer.attr("run"), inputs.value_or(program.inputs),
          outputs.value_or(program.outputs), inputs || outputs, answer.attr("allocate"));
    });
    return loaded;
  }

 private:
  std::string name_;
  std::shared_ptr<nb::object> load_;
};

// `open` takes the argument and the options, and returns what PythonDevice calls `load`.
void register_python_device(const std::string& name, nb::callable open) {
  register_device(
      name, [name, shared = share(std::move(open))](const auto& argument, const auto& options) {
        std::shared_ptr<Device> device;
        call_python(ErrorCode::device, text("opening device '{}'", name), [&] {
          device = std::make_shared<PythonDevice>(
              name, parking_at_exit([&] { return (*shared)(argument, options); }));
        });
        return device;
      });
}

}  // namespace

void bind_devices(nb::module_& module) {
  using NoGil = nb::call_guard<GilRelease>;
  nb::class_<DeviceHandle>(module, "Device", "An accelerator, or what stands in for one.")
      .def_prop_ro("name", [](const DeviceHandle& self) { return self.device->name(); });
  module.def(
      "make_device",
      [](std::string name, nb::object load) {
        return DeviceHandle{std::make_shared<PythonDevice>(std::move(name), std::move(load))};
      },
      "name"_a, "load"_a);
  module.def(
      "open_device",
      [](std::string_view description) { return DeviceHandle{open_device(description)}; },
      "description"_a, NoGil());
  module.def("register_device", register_python_device, "name"_a, "open"_a);
  module.def("device_names", device_names);
  module.def("serve_parent", devices::serve_parent, "description"_a, NoGil());
}

}  // namespace amble::python

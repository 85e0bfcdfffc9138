// Devices written in Python, and the registry.
#include "devices.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "devices/devices.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using Tensors = std::vector<TensorSpec>;

class PythonProgram final : public LoadedProgram {
 public:
  PythonProgram(std::string device, std::string stage, nb::object function, Tensors inputs,
                Tensors outputs)
      : LoadedProgram(std::move(inputs), std::move(outputs)),
        device_(std::move(device)),
        stage_(std::move(stage)),
        function_(share(std::move(function))),
        input_arrays_(storages_of(this->inputs())),
        output_arrays_(storages_of(this->outputs())) {}

 private:
  void execute(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) override {
    call_python(ErrorCode::device, device_, [&] { call(inputs, outputs); });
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
  std::vector<Storage> input_arrays_;
  std::vector<Storage> output_arrays_;
};

// `load` takes the fields of a Program, and returns a function with its inputs and outputs.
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
      auto [function, inputs, outputs] = nb::cast<std::tuple<nb::object, Tensors, Tensors>>(answer);
      loaded = std::make_unique<PythonProgram>(who, program.name, std::move(function),
                                               std::move(inputs), std::move(outputs));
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

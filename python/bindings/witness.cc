// Testing a device on a package's witness.
#include "amble/witness.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "devices.h"
#include "loading.h"
#include "plan/names.h"

namespace amble::python {

void bind_witness(nb::module_& module) {
  using namespace nb::literals;
  using Report = const WitnessReport&;
  nb::class_<WitnessedTensor>(module, "WitnessedTensor",
                              "What the witness photo showed of one of a model's device outputs.")
      .def_ro("name", &WitnessedTensor::name)
      .def_ro("buffer", &WitnessedTensor::buffer)
      .def_ro("axes", &WitnessedTensor::axes)
      .def_ro("activation", &WitnessedTensor::activation)
      .def_ro("verdict", &WitnessedTensor::verdict)
      .def_ro("correlation", &WitnessedTensor::correlation)
      .def_ro("error", &WitnessedTensor::error)
      .def("__repr__", [](const WitnessedTensor& self) {
        return text("<WitnessedTensor '{}' in buffer '{}': {}, correlation {:.3f}>", self.name,
                    self.buffer, self.verdict, self.correlation);
      });
  nb::class_<WitnessReport>(module, "WitnessReport", "How a device fared on a package's witness.")
      .def_ro("tensors", &WitnessReport::tensors)
      .def_ro("calls", &WitnessReport::calls)
      .def_ro("refusal", &WitnessReport::refusal)
      .def_prop_ro("passed", &WitnessReport::passed)
      .def("__repr__",
           [](Report self) {
             if (!self.passed()) return text("<WitnessReport: refused: {}>", self.refusal);
             return text("<WitnessReport: passed; tensors: {}, device calls: {}>",
                         self.tensors.size(), self.calls);
           })
      .def_prop_ro("mean",
                   [](Report self) { return std::vector(self.mean.begin(), self.mean.end()); })
      .def_prop_ro("std", [](Report self) { return std::vector(self.std.begin(), self.std.end()); })
      .def_prop_ro("color", [](Report self) {
        return plan::color_names.at(static_cast<std::size_t>(self.color));
      });
  module.def(
      "check_device",
      [](const Path& package, const DeviceHandle& handle, double timeout) {
        const std::chrono::duration<double> seconds(
            std::isnan(timeout) ? 0 : std::clamp(timeout, 0.0, 1e8));
        return check_device(
            package, handle.device,
            {.device_timeout = std::chrono::ceil<std::chrono::milliseconds>(seconds)});
      },
      "package"_a, "device"_a, "device_timeout"_a, nb::call_guard<GilRelease>());
}

}  // namespace amble::python

#pragma once

#include <memory>

#include "amble/device.h"
#include "support.h"

namespace amble::python {

/// What Python holds of a device. C++ can keep the device itself without keeping a Python object.
struct DeviceHandle {
  std::shared_ptr<Device> device;
};

void bind_devices(nb::module_& module);
void bind_witness(nb::module_& module);

}  // namespace amble::python

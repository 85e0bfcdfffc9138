#pragma once

#include <memory>

#include "amble/device.h"
#include "devices/description.h"

namespace amble::ort_devices {

std::shared_ptr<Device> open_emulator(const devices::DeviceDescription& description);
std::shared_ptr<Device> open_onnxruntime(const devices::DeviceDescription& description);

}  // namespace amble::ort_devices

#pragma once

#include <filesystem>
#include <memory>

#include "amble/device.h"
#include "devices/description.h"

// Each device has a folder of its name, and open_device.cc lists them.
namespace amble {

std::shared_ptr<Device> open_emulator(const DeviceDescription& description);
std::shared_ptr<Device> open_onnxruntime(const DeviceDescription& description);
std::shared_ptr<Device> open_replay(const DeviceDescription& description);

/// Loads a library that implements amble/device_plugin.h. It stays loaded for good.
std::shared_ptr<Device> open_plugin(const std::filesystem::path& library,
                                    const DeviceDescription& description);

}  // namespace amble

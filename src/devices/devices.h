#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "amble/device.h"
#include "amble/device_plugin.h"
#include "devices/description.h"
#include "plan/plan.h"

// Each kind of device has a folder of its name, and registry.cc chooses among them.
namespace amble::devices {

/// The name of the device that runs programs of a format, or those of a plan, if the user names
/// none. It is the emulator for a format whose runtime does not come with Amble.
AMBLE_INTERNAL std::string default_device(std::string_view format);
AMBLE_INTERNAL std::string default_device(const plan::Plan& plan);

std::shared_ptr<Device> open_replay(const DeviceDescription& description);

/// Loads a library that implements amble/device_plugin.h. It stays loaded for good.
std::shared_ptr<Device> open_plugin(const std::filesystem::path& library,
                                    const DeviceDescription& description);

/// Registers a plug-in that is part of the program. It keeps a copy of the table.
void register_plugin(const std::string& name, const amble_plugin& plugin);

/// Starts a Python interpreter and opens the device there. Null if the interpreter cannot be
/// started or lacks the package `amble`.
std::shared_ptr<Device> open_in_python(const std::string& interpreter,
                                       const std::string& description);

/// What that interpreter calls: it opens the device and serves it until the parent has finished.
/// It takes over the process's SIGINT and SIGALRM, and the process must exit afterwards.
void serve_parent(std::string_view description);

}  // namespace amble::devices

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/strings.h"
#include "devices/devices.h"
#include "devices/library.h"

namespace amble {
namespace {

struct BuiltIn {
  std::string_view name;
  std::shared_ptr<Device> (*open)(const DeviceDescription&);
};

constexpr auto built_in = std::to_array<BuiltIn>({
    {"emulator", open_emulator},
    {"onnxruntime", open_onnxruntime},
    {"replay", open_replay},
});

std::filesystem::path find_plugin(const std::string& file) {
  const char* variable = std::getenv("AMBLE_DEVICE_PATH");
  std::istringstream folders(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::filesystem::path path = std::filesystem::path(folder) / file;
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::exists(path, ignored)) return path;
  }
  return find_own_library(file);
}

}  // namespace

std::shared_ptr<Device> open_device(std::string_view description) {
  const DeviceDescription device = parse_device(description);
  const auto known = std::ranges::find(built_in, device.name, &BuiltIn::name);
  if (known != built_in.end()) return known->open(device);
  if (device.name.find('/') != std::string::npos) return open_plugin(device.name, device);

  if (device.name.empty() || device.name.find_first_of(",=") != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "'{}' does not describe a device; write NAME[:ARGUMENT][,KEY=VALUE...]", description);
  }
  const std::string file = text("libamble_device_{}.so", device.name);
  const std::filesystem::path library = find_plugin(file);
  if (!library.empty()) return open_plugin(library, device);
  std::vector<std::string> names;
  names.reserve(built_in.size());
  for (const BuiltIn& entry : built_in) names.emplace_back(entry.name);
  fail(ErrorCode::invalid_argument,
       "there is no device '{}'; use one of {}, or build the plug-in {} as docs/devices.md says "
       "and name its folder in AMBLE_DEVICE_PATH",
       device.name, join(names), file);
}

}  // namespace amble

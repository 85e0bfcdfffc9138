#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>

#include "base/strings.h"
#include "devices/devices.h"
#include "devices/library.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view plugin_prefix = "libamble_device_";

struct Registry {
  std::mutex mutex;
  std::map<std::string, DeviceOpener> openers = {
      {"replay", [](const auto& argument, const auto& options) {
         return devices::open_replay({"replay", argument, options});
       }}};
};

// It is never destroyed, since an opener may belong to a library that has been finalised by then.
Registry& registry() {
  static auto* const only = new Registry;
  return *only;
}

DeviceOpener find_registered(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().openers.find(name);
  return found == registry().openers.end() ? nullptr : found->second;
}

bool is_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

std::vector<fs::path> plugin_folders() {
  std::vector<fs::path> folders;
  const char* variable = std::getenv("AMBLE_DEVICE_PATH");
  std::istringstream listed(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  const std::vector<fs::path> own = devices::own_library_folders();
  folders.insert(folders.end(), own.begin(), own.end());
  return folders;
}

std::string plugin_file(const std::string& name) {
  return text("{}{}.so", plugin_prefix, name);
}

[[noreturn]] void fail_unknown(const std::string& name, std::string_view about_python) {
  fail(ErrorCode::invalid_argument,
       "there is no device '{}'; use one of {}, name the folder of {} in AMBLE_DEVICE_PATH, or "
       "install the Python package that has the device{}",
       name, join(device_names()), plugin_file(name), about_python);
}

}  // namespace

void register_device(const std::string& name, DeviceOpener open) {
  if (!is_name(name)) {
    fail(ErrorCode::invalid_argument,
         "'{}' cannot name a device; use letters, digits, '_', '-' and '.'", name);
  }
  if (!open) fail(ErrorCode::invalid_argument, "device '{}' needs a function that opens it", name);
  // The opener that it replaces is destroyed after the lock is given up.
  const std::lock_guard lock(registry().mutex);
  std::swap(registry().openers[name], open);
}

std::vector<std::string> device_names() {
  std::set<std::string> names;
  for (const fs::path& folder : plugin_folders()) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      const std::string stem = entry.path().stem();
      if (entry.path().extension() != ".so" || !stem.starts_with(plugin_prefix)) continue;
      names.insert(stem.substr(plugin_prefix.size()));
    }
  }
  const std::lock_guard lock(registry().mutex);
  for (const auto& [name, opener] : registry().openers) names.insert(name);
  return {names.begin(), names.end()};
}

std::shared_ptr<Device> open_device(std::string_view description) {
  const devices::DeviceDescription device = devices::parse_device(description);
  if (device.name.find('/') != std::string::npos) return devices::open_plugin(device.name, device);
  if (device.name.empty() || device.name.find_first_of(",=") != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "'{}' does not describe a device; write NAME[:ARGUMENT][,KEY=VALUE...]", description);
  }
  if (const DeviceOpener open = find_registered(device.name)) {
    if (std::shared_ptr<Device> opened = open(device.argument, device.options)) return opened;
    fail(ErrorCode::device, "the function that opens device '{}' returned none", device.name);
  }
  for (const fs::path& folder : plugin_folders()) {
    const fs::path library = folder / plugin_file(device.name);
    std::error_code ignored;
    if (fs::exists(library, ignored)) return devices::open_plugin(library, device);
  }
  const char* python = std::getenv("AMBLE_PYTHON");
  if (python == nullptr || *python == '\0') {
    fail_unknown(device.name, " and name its interpreter in AMBLE_PYTHON");
  }
  if (auto opened = devices::open_in_python(python, std::string(description))) return opened;
  fail_unknown(device.name, text(" (AMBLE_PYTHON is '{}', which cannot import amble)", python));
}

}  // namespace amble

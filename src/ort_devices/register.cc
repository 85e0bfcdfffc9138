#include "ort_devices/ort_devices.h"

namespace amble::ort_devices {
namespace {

bool register_all() {
  register_device("emulator", [](const auto& argument, const auto& options) {
    return open_emulator({"emulator", argument, options});
  });
  register_device("onnxruntime", [](const auto& argument, const auto& options) {
    return open_onnxruntime({"onnxruntime", argument, options});
  });
  return true;
}

}  // namespace

// Set when the library is loaded. The build names this symbol, so that static linking keeps it.
extern "C" const bool amble_has_ort_devices = register_all();

}  // namespace amble::ort_devices

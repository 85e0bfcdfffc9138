#include "base/error.h"
#include "ort_devices/graph_device.h"
#include "ort_devices/ort_devices.h"

namespace amble::ort_devices {

std::shared_ptr<Device> open_onnxruntime(const devices::DeviceDescription& description) {
  if (description.argument.empty()) {
    fail(ErrorCode::invalid_argument, "name an execution provider, as in onnxruntime:CPU");
  }
  graph::SessionOptions options = {.threads = description.threads(),
                                   .provider = description.argument,
                                   .provider_options = description.options};
  options.provider_options.erase("threads");
  if (const auto library = options.provider_options.extract("library")) {
    options.provider_library = library.mapped();
  }
  // This provider has no default backend on a machine without its NPU, where it simulates one.
  const auto has = [&](const char* key) { return options.provider_options.contains(key); };
  if (options.provider.starts_with("QNN") && !has("backend_type") && !has("backend_path")) {
    options.provider_options["backend_type"] = "htp";
  }
  return std::make_shared<GraphDevice>("onnxruntime:" + description.argument, std::move(options));
}

}  // namespace amble::ort_devices

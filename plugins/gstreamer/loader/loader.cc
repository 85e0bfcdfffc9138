#include "gstreamer/loader/loader.h"

void amble_gstreamer_load(const std::string& path, const std::string& device,
                          const amble::RunOptions& options, std::optional<amble::Model>& model) {
  model = amble::load_model(path, device.empty() ? nullptr : amble::open_device(device), options);
}

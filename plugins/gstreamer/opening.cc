#include "gstreamer/opening.h"

#include <utility>

#include "base/error.h"
#include "devices/library.h"
#include "gstreamer/loader/loader.h"
#include "gstreamer/metadata.h"
#include "open/host_only.h"

namespace amble::gstreamer {
namespace {

Model open_with_loader(const std::filesystem::path& loader, const std::string& path,
                       const std::string& device, const RunOptions& options) {
  const auto load = reinterpret_cast<decltype(&amble_gstreamer_load)>(
      devices::load_symbol(loader, "amble_gstreamer_load"));
  std::optional<Model> model;
  load(path, device, options, model);
  return std::move(*model);
}

Model open_on_board(const std::string& path, const std::string& device, const RunOptions& options) {
  return open::host_only_model(path, device.empty() ? nullptr : open_device(device), options, {});
}

}  // namespace

Model open_for_video(const std::string& path, const std::string& device,
                     const RunOptions& options) {
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "there is no model; name a package in the property 'model'");
  }
  const std::filesystem::path loader = devices::find_own_library("libamble_gstreamer_loader.so");
  Model model = loader.empty() ? open_on_board(path, device, options)
                               : open_with_loader(loader, path, device, options);
  if (!model.preprocessing() || model.inputs().size() != 1) {
    fail(ErrorCode::unsupported,
         "'{}' has an input that is not a photo, and the element has only frames to give it; run "
         "it from a program, with amble::Model",
         path);
  }
  require_metadata_for(model.task());
  return model;
}

}  // namespace amble::gstreamer

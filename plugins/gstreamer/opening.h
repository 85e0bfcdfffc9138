#pragma once

#include <string>

#include "amble/model.h"

namespace amble::gstreamer {

/// Opens what the properties `model` and `device` name, with the full library if that is installed.
/// Throws unless the model takes one frame and gives results that GStreamer has metadata for.
Model open_for_video(const std::string& path, const std::string& device, const RunOptions& options);

}  // namespace amble::gstreamer

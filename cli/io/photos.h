#pragma once

#include <filesystem>

#include "cli/io/media/media.h"
#include "cli/io/media/video.h"

namespace amble::cli {

/// Any depth and number of channels becomes upright 8-bit BGR. Alpha is dropped.
Photo read_photo(const std::filesystem::path& path);

/// Writes PNG or JPEG, by the extension.
void write_photo(const Photo& photo, const std::filesystem::path& path);

/// Each loads its native module on first use. Where that is not installed, Python does the work.
const PhotoModule& photo_module();
const VideoModule& video_module();

}  // namespace amble::cli

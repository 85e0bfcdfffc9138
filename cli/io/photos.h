#pragma once

#include <filesystem>

#include "cli/io/media/media.h"

namespace amble::cli {

/// Any depth and number of channels becomes upright 8-bit BGR. Alpha is dropped.
Photo read_photo(const std::filesystem::path& path);

/// Writes PNG or JPEG, by the extension.
void write_photo(const Photo& photo, const std::filesystem::path& path);

/// Each loads its module on first use, or throws if Amble was built without it.
const PhotoModule& photo_module();
const VideoModule& video_module();

}  // namespace amble::cli

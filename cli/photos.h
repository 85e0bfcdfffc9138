#pragma once

#include <filesystem>
#include <vector>

#include "cli/media/media.h"

namespace amble::cli {

/// The photos directly in a folder, by name, leaving out hidden and other files. A file gives
/// itself. Throws if there is no photo.
std::vector<std::filesystem::path> list_photos(const std::filesystem::path& path);

/// Any depth and number of channels becomes upright 8-bit BGR. Alpha is dropped.
Photo read_photo(const std::filesystem::path& path);

/// Writes PNG or JPEG, by the extension.
void write_photo(const Photo& photo, const std::filesystem::path& path);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

bool is_video(const std::filesystem::path& path);

/// Each loads its module on first use, or throws if Amble was built without it.
const PhotoModule& photo_module();
const VideoModule& video_module();

}  // namespace amble::cli

#pragma once

#include <filesystem>
#include <vector>

#include "cli/media/media.h"

namespace amble::cli {

/// The wanted files directly in a folder, by name, leaving out hidden ones. A file gives itself.
/// No output may replace them.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& path,
                                              bool (*wanted)(const std::filesystem::path&));

/// The same for photos. Throws if there is none.
std::vector<std::filesystem::path> list_photos(const std::filesystem::path& path);

/// Any depth and number of channels becomes upright 8-bit BGR. Alpha is dropped.
Photo read_photo(const std::filesystem::path& path);

/// Writes PNG or JPEG, by the extension.
void write_photo(const Photo& photo, const std::filesystem::path& path);

/// By the extension.
bool is_photo(const std::filesystem::path& path);
bool is_video(const std::filesystem::path& path);

/// Each loads its module on first use, or throws if Amble was built without it.
const PhotoModule& photo_module();
const VideoModule& video_module();

}  // namespace amble::cli

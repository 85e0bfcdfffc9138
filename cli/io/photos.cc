#include "cli/photos.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "devices/library.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

constexpr int max_pixels = 1 << 28;

constexpr auto photo_extensions = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".jp2",
     ".pbm", ".pgm", ".ppm", ".pnm", ".gif"});

constexpr auto video_extensions = std::to_array<std::string_view>(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".flv"});

template <typename Module>
const Module& load_module(const char* file, const char* symbol, std::string_view remedy) {
  const fs::path library = find_own_library(file);
  if (library.empty()) fail(ErrorCode::unsupported, "{} is not installed; {}", file, remedy);
  return *reinterpret_cast<const Module* (*)()>(load_symbol(library, symbol))();
}

const PhotoModule& load_photo_module() {
  // OpenCV reads its limits as it is loaded, and applies them to a photo's header.
  setenv("OPENCV_IO_MAX_IMAGE_PIXELS", std::to_string(max_pixels).c_str(), 1);
  for (const char* side : {"OPENCV_IO_MAX_IMAGE_WIDTH", "OPENCV_IO_MAX_IMAGE_HEIGHT"}) {
    setenv(side, std::to_string(limits::image_side).c_str(), 1);
  }
  return load_module<PhotoModule>("libamble_photos.so", "amble_photo_module",
                                  "install Amble again to read photos");
}

}  // namespace

const PhotoModule& photo_module() {
  static const PhotoModule& module = load_photo_module();
  return module;
}

const VideoModule& video_module() {
  static const auto& module =
      load_module<VideoModule>("libamble_video.so", "amble_video_module",
                               "to read video, build Amble with -DAMBLE_VIDEO=ON");
  return module;
}

bool is_photo(const fs::path& path) {
  return std::ranges::count(photo_extensions, extension_of(path)) != 0;
}

bool is_video(const fs::path& path) {
  return std::ranges::count(video_extensions, extension_of(path)) != 0;
}

std::vector<fs::path> list_files(const fs::path& path, bool (*wanted)(const fs::path&)) {
  std::vector<fs::path> files;
  std::error_code error;
  if (fs::is_regular_file(path, error)) {
    files.push_back(path);
  } else {
    const fs::directory_iterator entries(path, error);
    if (error) {
      fail(ErrorCode::io, "cannot read '{}': {}; name a regular file or a folder", path.string(),
           error.message());
    }
    for (const fs::directory_entry& entry : entries) {
      const bool hidden = entry.path().filename().string().starts_with('.');
      if (!hidden && wanted(entry) && !entry.is_directory(error)) files.push_back(entry);
    }
  }
  std::ranges::sort(files);
  std::ranges::for_each(files, protect_input);
  return files;
}

std::vector<fs::path> list_photos(const fs::path& path) {
  std::vector<fs::path> photos = list_files(path, is_photo);
  if (photos.empty()) {
    fail(ErrorCode::io, "the folder '{}' holds no photos; name one with JPEG or PNG files in it",
         path.string());
  }
  return photos;
}

Photo read_photo(const fs::path& path) {
  Photo photo;
  try {
    photo = photo_module().decode(read_file(path));
  } catch (const std::length_error&) {
    fail(ErrorCode::limit, "'{}' is past the limit of {} pixels, or {} on a side; scale it down",
         path.string(), max_pixels, limits::image_side);
  }
  if (photo.pixels.empty()) {
    fail(ErrorCode::io, "'{}' is not a photo, or is damaged; save it again as JPEG or PNG",
         path.string());
  }
  return photo;
}

void write_photo(const Photo& photo, const fs::path& path) {
  write_file(path, photo_module().encode(photo, extension_of(path)));
}

}  // namespace amble::cli

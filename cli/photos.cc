#include "cli/photos.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "devices/library.h"

namespace amble::cli {
namespace {

constexpr auto photo_extensions = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".jp2",
     ".pbm", ".pgm", ".ppm", ".pnm", ".gif"});

constexpr auto video_extensions = std::to_array<std::string_view>(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".flv"});

template <typename Module>
const Module& load_module(const char* file, const char* symbol, std::string_view remedy) {
  const std::filesystem::path library = find_own_library(file);
  if (library.empty()) fail(ErrorCode::unsupported, "{} is not installed; {}", file, remedy);
  return *reinterpret_cast<const Module* (*)()>(load_symbol(library, symbol))();
}

bool is_listed_photo(const std::filesystem::directory_entry& entry) {
  std::error_code ignored;
  return !entry.is_directory(ignored) && !entry.path().filename().string().starts_with('.') &&
         std::ranges::count(photo_extensions, extension_of(entry.path())) != 0;
}

}  // namespace

const PhotoModule& photo_module() {
  static const auto& module = load_module<PhotoModule>("libamble_photos.so", "amble_photo_module",
                                                       "install Amble again to read photos");
  return module;
}

const VideoModule& video_module() {
  static const auto& module =
      load_module<VideoModule>("libamble_video.so", "amble_video_module",
                               "to read video, build Amble with -DAMBLE_VIDEO=ON");
  return module;
}

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

bool is_video(const std::filesystem::path& path) {
  return std::ranges::count(video_extensions, extension_of(path)) != 0;
}

std::vector<std::filesystem::path> list_photos(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_regular_file(path, error)) return {path};
  const std::filesystem::directory_iterator entries(path, error);
  if (error) fail(ErrorCode::io, "cannot read '{}': {}", path.string(), error.message());
  std::vector<std::filesystem::path> photos;
  for (const auto& entry : entries) {
    if (is_listed_photo(entry)) photos.push_back(entry.path());
  }
  if (photos.empty()) {
    fail(ErrorCode::io, "the folder '{}' holds no photos; name one with JPEG or PNG files in it",
         path.string());
  }
  std::ranges::sort(photos);
  return photos;
}

Photo read_photo(const std::filesystem::path& path) {
  Photo photo = photo_module().decode(read_file(path));
  if (photo.pixels.empty()) {
    fail(ErrorCode::io, "'{}' is not a photo, or is damaged; save it again as JPEG or PNG",
         path.string());
  }
  return photo;
}

void write_photo(const Photo& photo, const std::filesystem::path& path) {
  write_file(path, photo_module().encode(photo, extension_of(path)));
}

}  // namespace amble::cli

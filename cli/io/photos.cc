#include "cli/io/photos.h"

#include <cstdlib>
#include <stdexcept>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "base/limits.h"
#include "cli/io/python_media.h"
#include "devices/library.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

constexpr int max_pixels = 1 << 28;

// Null if the module is not installed.
template <typename Module>
const Module* load_module(const char* file, const char* symbol) {
  const fs::path library = devices::find_own_library(file);
  if (library.empty()) return nullptr;
  return reinterpret_cast<const Module* (*)()>(devices::load_symbol(library, symbol))();
}

const PhotoModule& load_photo_module() {
  // OpenCV reads its limits as it is loaded, and applies them to a photo's header.
  setenv("OPENCV_IO_MAX_IMAGE_PIXELS", std::to_string(max_pixels).c_str(), 1);
  for (const char* side : {"OPENCV_IO_MAX_IMAGE_WIDTH", "OPENCV_IO_MAX_IMAGE_HEIGHT"}) {
    setenv(side, std::to_string(limits::image_side).c_str(), 1);
  }
  const auto* native = load_module<PhotoModule>("libamble_photos.so", "amble_photo_module");
  return native != nullptr ? *native : python_photos();
}

}  // namespace

const PhotoModule& photo_module() {
  static const PhotoModule& module = load_photo_module();
  return module;
}

const VideoModule& video_module() {
  static const auto* native = load_module<VideoModule>("libamble_video.so", "amble_video_module");
  return native != nullptr ? *native : python_video();
}

Photo read_photo(const fs::path& path) {
  Photo photo;
  try {
    photo = photo_module().decode(read_file(path), path);
  } catch (const std::length_error&) {
    fail(ErrorCode::limit, "'{}' is past the limit of {} pixels, or {} on a side; scale it down",
         path.string(), max_pixels, limits::image_side);
  }
  if (photo.pixels.empty()) {
    refuse_foreign_file(path);
    fail(ErrorCode::io, "'{}' is not a photo, or is damaged; save it again as JPEG or PNG",
         path.string());
  }
  return photo;
}

void write_photo(const Photo& photo, const fs::path& path) {
  write_file(path, photo_module().encode(photo, extension_of(path)));
}

}  // namespace amble::cli

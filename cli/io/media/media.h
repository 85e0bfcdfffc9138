#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/results.h"

// OpenCV and FFmpeg are slow to load. So each lives in a module that the command loads when it
// needs it: photos here, and video in video.h. The modules link nothing of Amble, and throw
// std::exception.
namespace amble::cli {

/// 8-bit BGR pixels with no gaps between rows.
struct Photo {
  Size size;
  std::vector<std::uint8_t> pixels;

  Image image(const View& view = {}) const {
    return {.format = PixelFormat::bgr, .size = size, .planes = {pixels.data()}, .view = view};
  }
};

class PhotoModule {
 public:
  virtual ~PhotoModule() = default;

  /// Turns the photo upright as its EXIF data says. Empty if the bytes are no whole photo.
  /// Throws std::length_error for one that is too large. Any other error quotes `name`.
  virtual Photo decode(std::string_view bytes, const std::string& name) const = 0;
  virtual std::string encode(const Photo& photo, const std::string& extension) const = 0;

  /// The results must be in the photo's pixels.
  virtual void draw(const Results& results, const std::vector<std::string>& labels,
                    Photo& photo) const = 0;
};

}  // namespace amble::cli

extern "C" {
AMBLE_API const amble::cli::PhotoModule* amble_photo_module();
}

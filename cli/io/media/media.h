#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/results.h"

// OpenCV takes over 100 ms to load, most of it for video. So it lives in two modules that the
// command loads when it needs them. They link nothing of Amble, and throw std::exception.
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
  /// Throws std::length_error for one that is too large.
  virtual Photo decode(std::string_view bytes) const = 0;
  virtual std::string encode(const Photo& photo, const std::string& extension) const = 0;

  /// The results must be in the photo's pixels.
  virtual void draw(const Results& results, const std::vector<std::string>& labels,
                    Photo& photo) const = 0;
};

class VideoReader {
 public:
  virtual ~VideoReader() = default;

  /// Reads the next frame that can be decoded, and returns its place in the video. No value at the
  /// end.
  virtual std::optional<std::int64_t> read(Photo& frame) = 0;
  /// Whether damage lost or garbled any frame. Ask once the video has been read to its end.
  virtual bool is_damaged() const = 0;
  virtual double frames_per_second() const = 0;
  /// What the file's header says, or 0.
  virtual std::int64_t frame_count() const = 0;
};

/// The file is complete once the object is gone.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;
  virtual void write(const Photo& frame) = 0;
};

/// Both functions take an absolute path, and return null if they cannot open it. The writer makes
/// MP4, whatever the path's extension.
class VideoModule {
 public:
  virtual ~VideoModule() = default;
  virtual std::unique_ptr<VideoReader> open(const std::string& path) const = 0;
  virtual std::unique_ptr<VideoWriter> create(const std::string& path, Size size,
                                              double frames_per_second) const = 0;
};

}  // namespace amble::cli

extern "C" {
AMBLE_API const amble::cli::PhotoModule* amble_photo_module();
AMBLE_API const amble::cli::VideoModule* amble_video_module();
}

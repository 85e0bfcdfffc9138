#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/io/media/media.h"

// A thin layer over FFmpeg, in FFmpeg's own terms. It has two implementations, the native module
// and PyAV, so whatever can be decided above it is decided there.
namespace amble::cli {

using FfmpegOptions = std::map<std::string, std::string>;

struct VideoSource {
  std::string address;  ///< It may hold a password, and goes into no message.
  int pipe = -1;        ///< A descriptor that does not block, to read in place of an address.
  std::string device;   ///< The kind of capture device at the address, if it is one.
  FfmpegOptions options;
  bool low_delay = false;  ///< Whether the decoder must not hold frames back to gain speed.
  /// A frame in any other pixel format or matrix is converted to 8-bit RGB or BGR.
  std::vector<std::string> pixel_formats;
  std::vector<int> matrices;
  /// Asked many times a second while opening or reading waits. True ends the video.
  std::function<bool()> give_up;
};

struct DecodedFrame {
  std::string pixel_format;
  Size size;
  std::array<const std::uint8_t*, 3> planes = {};
  std::array<std::ptrdiff_t, 3> strides = {};
  int matrix = 0;  ///< As ITU-T H.273 numbers them.
  bool full_range = false;
  std::optional<double> time;  ///< Seconds from the video's start, if its format has times.
  /// {a, b, c, d}, at any scale: the pixel (x, y) is to be shown at (ax + cy, bx + dy).
  std::array<double, 4> display = {1, 0, 0, 1};
  std::shared_ptr<const void> owner;  ///< Keeps the planes alive, even after the reader.
};

/// What is known of a video so far. A number that its header does not state is 0 or less.
struct VideoState {
  std::string format;
  double frames_per_second = 0;
  std::int64_t frame_count = 0;
  double seconds = 0;
  std::int64_t bytes = 0;
  bool damaged = false;       ///< A frame was skipped, or painted over where it could not be read.
  bool logged_error = false;  ///< FFmpeg complained while reading, as sound files can make it do.
  std::string failure;        ///< Why it could not be opened, or read to its end.
};

/// It serves one thread at a time, and different readers may run side by side.
class VideoReader {
 public:
  virtual ~VideoReader() = default;

  /// The next frame that can be decoded. No value at the end, or after a failure.
  virtual std::optional<DecodedFrame> read() = 0;
  virtual const VideoState& state() const = 0;
};

inline constexpr int video_ticks_per_second = 90'000;

/// An MP4 file of H.264, in 8-bit 4:2:0 with the matrix BT.709 and limited range.
struct VideoTarget {
  std::string path;
  Size size;  ///< Even on both sides. Whatever a frame has beyond it is cut off.
  double frames_per_second = 0;
  FfmpegOptions encoder;
  FfmpegOptions container;
};

class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// `tick` is the frame's time, and must rise from one call to the next.
  virtual void write(const Photo& frame, std::int64_t tick) = 0;
  /// Completes the file.
  virtual void finish() = 0;
};

class VideoModule {
 public:
  virtual ~VideoModule() = default;

  /// A source that cannot be opened gives a reader with a failure and no frames.
  virtual std::unique_ptr<VideoReader> open(const VideoSource& source) const = 0;
  virtual std::unique_ptr<VideoWriter> create(const VideoTarget& target) const = 0;
};

}  // namespace amble::cli

extern "C" {
AMBLE_API const amble::cli::VideoModule* amble_video_module();
}

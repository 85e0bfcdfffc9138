#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cli/io/frame.h"
#include "cli/io/video.h"

namespace amble::cli {

/// Reads every frame of the inputs that are files, in turn. The inputs must outlive it.
class FrameReader {
 public:
  explicit FrameReader(const std::vector<Input>& inputs);

  /// No value at the end. Throws for an input that cannot be read; the next call carries on. A
  /// damaged video gives every frame that can be read, and then a warning.
  std::optional<Frame> next();

  /// The videos that were found damaged so far.
  int damaged_videos() const { return damaged_videos_; }

  /// The number of frames as far as it is known. It grows when a video is opened.
  std::int64_t total() const { return total_; }

 private:
  void close_video(const Video& video);

  std::vector<const Input*> files_;
  std::size_t next_file_ = 0;
  std::unique_ptr<Video> video_;
  int damaged_videos_ = 0;
  std::int64_t total_ = 0;
};

}  // namespace amble::cli

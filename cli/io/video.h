#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "cli/io/frame.h"
#include "cli/io/media/video.h"

namespace amble::cli {

/// A video in a file. If the file is a playlist, it can lead only to other files.
VideoSource file_source(const std::filesystem::path& path);

/// Reads a video once through, and numbers its frames. They keep the decoder's own pixels wherever
/// the preprocessor can read those. The input must outlive it.
class Video {
 public:
  Video(const Input& input, VideoSource source);

  /// No value at the end, or if the video could not be opened.
  std::optional<Frame> read();

  const VideoState& state() const { return reader_->state(); }
  std::int64_t frames_read() const { return frames_read_; }
  /// What the header states or implies, or 0.
  std::int64_t frame_count() const;
  /// False if the latest frame's time is only derived from the frame rate.
  bool has_times() const { return has_times_; }

  /// Once a video that has an end has been read to it: how it is damaged. Empty if it is sound.
  std::string damage() const;

 private:
  double frames_per_second() const;
  void advance(std::optional<double> stated_time);

  const Input* input_;
  std::unique_ptr<VideoReader> reader_;
  std::int64_t frames_read_ = 0;
  std::int64_t index_ = -1;
  double time_ = 0;
  double time_shift_ = 0;  // Added to the stated times, once they have jumped back.
  bool has_times_ = false;
};

}  // namespace amble::cli

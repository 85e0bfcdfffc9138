#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/io/media/media.h"

namespace amble::cli {

/// A photo or a video to run.
struct Input {
  std::filesystem::path path;
  /// Its name without the extension, with a number added if an earlier input has that name.
  std::string stem;
  bool is_video = false;
  View view;  ///< Of each of its frames.
};

/// Expands folders into their photos. Throws for a path that does not exist.
std::vector<Input> list_inputs(const std::vector<std::filesystem::path>& paths,
                               const View& view = {});

struct Frame {
  const Input* input = nullptr;
  std::int64_t index = 0;        ///< Its place in its video.
  double frames_per_second = 0;  ///< Of its video.
  Photo photo;
};

/// Reads the frames of all inputs in turn. The inputs must outlive it.
class FrameReader {
 public:
  explicit FrameReader(const std::vector<Input>& inputs)
      : inputs_(inputs), total_(std::ssize(inputs)) {}

  /// No value at the end. Throws for an input that cannot be read; the next call carries on. A
  /// damaged video gives every frame that can be read, and then a warning.
  std::optional<Frame> next();

  /// The videos that were found damaged so far.
  int damaged_videos() const { return damaged_videos_; }

  /// The number of frames as far as it is known. It grows when a video is opened.
  std::int64_t total() const { return total_; }

 private:
  std::optional<Frame> next_of_video();

  const std::vector<Input>& inputs_;
  std::size_t next_input_ = 0;
  std::unique_ptr<VideoReader> video_;
  std::int64_t frames_of_video_ = 0;
  int damaged_videos_ = 0;
  std::int64_t total_;
};

}  // namespace amble::cli

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/media/media.h"

namespace amble::cli {

/// A photo or a video to run.
struct Source {
  std::filesystem::path path;
  /// Its name without the extension, with a number added if an earlier source has that name.
  std::string stem;
  bool is_video = false;
};

/// Expands folders into their photos. Throws for a path that does not exist.
std::vector<Source> list_sources(const std::vector<std::filesystem::path>& inputs);

struct Frame {
  const Source* source = nullptr;
  std::int64_t index = 0;
  double frames_per_second = 0;  ///< Of its video.
  Photo photo;
};

/// Reads the frames of all sources in turn. The sources must outlive it.
class FrameReader {
 public:
  explicit FrameReader(const std::vector<Source>& sources)
      : sources_(sources), total_(std::ssize(sources)) {}

  /// No value at the end. Throws for a source that cannot be read; the next call carries on.
  std::optional<Frame> next();

  /// The number of frames as far as it is known. It grows when a video is opened.
  std::int64_t total() const { return total_; }

 private:
  std::optional<Frame> next_of_video();

  const std::vector<Source>& sources_;
  std::size_t next_source_ = 0;
  std::unique_ptr<VideoReader> video_;
  std::int64_t next_frame_ = 0;
  std::int64_t total_;
};

}  // namespace amble::cli

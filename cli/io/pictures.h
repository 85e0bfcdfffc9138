#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "cli/io/frames.h"

namespace amble::cli {

/// Writes annotated photos and videos into a folder. Frames must come in order.
class Pictures {
 public:
  Pictures(std::filesystem::path folder, std::vector<std::string> labels)
      : folder_(std::move(folder)), labels_(std::move(labels)) {}

  /// A JPEG stays a JPEG, other photos become PNG, and videos become MP4.
  std::filesystem::path path_of(const Input& input) const;

  /// Draws on the frame.
  void add(const Results& results, Frame& frame);
  void finish();

 private:
  void start_video(const Frame& frame);

  std::filesystem::path folder_;
  std::vector<std::string> labels_;
  const Input* video_input_ = nullptr;
  std::int64_t video_frames_ = 0;
  std::optional<PartialFile> video_file_;
  std::unique_ptr<VideoWriter> video_;
};

}  // namespace amble::cli

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "cli/io/frame.h"
#include "cli/io/media/video.h"

namespace amble::cli {

/// An annotated video that is being written, in a form that browsers play.
class DrawnVideo {
 public:
  /// It takes its size and its rate from its first frame.
  DrawnVideo(std::filesystem::path path, const Frame& first);

  /// `time` is the frame's own. A frame of another size is scaled to fit.
  void add(const Photo& photo, double time);
  void finish();

 private:
  void reporting_failure(const std::function<void()>& action) const;

  std::filesystem::path path_;
  bool is_stream_;
  Size size_;
  double start_;
  std::int64_t tick_ = -1;
  PartialFile file_;
  std::unique_ptr<VideoWriter> writer_;
};

/// Writes annotated photos and videos into a folder. Each input's frames must come in order.
class Pictures {
 public:
  Pictures(std::filesystem::path folder, std::vector<std::string> labels)
      : folder_(std::move(folder)), labels_(std::move(labels)) {}

  /// A JPEG stays a JPEG, other photos become PNG, and videos become MP4.
  std::filesystem::path path_of(const Input& input) const;

  void add(const Results& results, const Frame& frame);
  /// Completes the videos, each even if another fails.
  void finish();

 private:
  std::filesystem::path folder_;
  std::vector<std::string> labels_;
  const Input* file_input_ = nullptr;  // Files come one after another, and streams side by side.
  std::map<const Input*, DrawnVideo> videos_;
};

}  // namespace amble::cli

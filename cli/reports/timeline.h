#pragma once

#include <chrono>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "amble/model.h"
#include "base/files.h"

namespace amble::cli {

/// Writes when each job was in each stage, in the trace event format that Perfetto opens.
class Timeline {
 public:
  /// `lent` says that the first stage runs on a host thread, and not on the caller's.
  Timeline(const std::filesystem::path& path, std::vector<StageInfo> stages, bool lent);

  void add(const Outcome& outcome);
  void finish();

 private:
  int track_of(std::size_t stage, int thread);

  PartialFile file_;
  std::vector<StageInfo> stages_;
  bool lent_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::set<int> named_tracks_;
};

}  // namespace amble::cli

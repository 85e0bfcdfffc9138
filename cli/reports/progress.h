#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace amble::cli {

/// A progress bar on standard error, if that is a terminal. It leaves nothing behind.
class Progress {
 public:
  /// With a `total` of 0, it only counts.
  Progress(std::string label, std::int64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::int64_t done);
  void set_total(std::int64_t total) { total_ = total; }

  /// Call it before printing anything else. The next call of show draws the bar again.
  void clear();

 private:
  std::string label_;
  std::int64_t total_;
  bool enabled_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace amble::cli

#pragma once

#include <filesystem>
#include <functional>

#include "cli/io/media/video.h"

namespace amble::cli {

/// A named pipe, or standard input for the path "-".
class Pipe {
 public:
  explicit Pipe(const std::filesystem::path& path);
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  /// Whether the writer sends at a pace of its own, as a camera does, and so cannot be made to
  /// wait. Call it before anything is read. It waits for the first bytes, unless it must give up.
  ///
  /// A writer that finishes or fills the pipe within a quarter of a second is not live. Either it
  /// copies a recording, or the pipe holds so little of its video that waiting adds no real delay.
  bool is_live(const std::function<bool()>& give_up) const;

  VideoSource source() const;

 private:
  bool is_file() const;

  int descriptor_;
  int old_flags_;
};

}  // namespace amble::cli

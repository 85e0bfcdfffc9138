#pragma once

#include <chrono>
#include <limits>
#include <vector>

#include "cli/command.h"
#include "cli/io/stream_source.h"

namespace amble::cli {

/// The flags that say how addresses, cameras and pipes are read.
class StreamFlags {
 public:
  /// This object must outlive the parsing.
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UsageError for a value out of range, or a flag that none of the inputs can use.
  StreamOptions options(const std::vector<Input>& inputs) const;

  /// How long the streams are read.
  std::chrono::duration<float> duration() const { return std::chrono::duration<float>(duration_); }

 private:
  StreamOptions options_;
  float stall_timeout_ = static_cast<float>(options_.stall_timeout.count());
  float duration_ = std::numeric_limits<float>::infinity();
};

}  // namespace amble::cli

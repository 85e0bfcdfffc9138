#pragma once

#include <memory>
#include <set>
#include <vector>

#include "case_frames.h"

namespace amble::bench {

/// The cache lines of a frame that a decoder cannot avoid reading.
class Floor {
 public:
  /// Each tensor is [1, C, H, W], in a buffer of its own.
  explicit Floor(const std::vector<TensorSpec>& tensors);

  /// Adds the lines that hold these channels of one cell, or all of its channels if none is given.
  void add_cell(std::size_t tensor, std::int64_t cell, const Shape& channels = {});

  /// For each tensor, the offsets of its lines, rising.
  std::vector<std::vector<std::uint32_t>> lines() const;

 private:
  std::vector<TensorSpec> tensors_;
  std::vector<std::set<std::uint32_t>> lines_;
};

/// The side "floor", which reads one byte of each line and computes nothing. There is a floor for
/// each frame.
Side reading(const std::shared_ptr<const Frames>& frames, const std::vector<Floor>& floors);

}  // namespace amble::bench

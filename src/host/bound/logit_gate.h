#pragma once

#include <memory>
#include <optional>
#include <span>

#include "host/bound/routine.h"

namespace amble {

/// For scores that are sigmoids of what no byte bounds, as a softmax of two classes is: it compares
/// the logits, which leaves the costly sigmoid to the rows that may pass.
class LogitGate {
 public:
  /// Nothing unless every score is a sigmoid, and there is no objectness.
  static std::optional<LogitGate> make(const std::shared_ptr<const BoundSegment>& segment);

  static bool can_refuse(float threshold) { return threshold > 1e-30f; }

  /// Sets the bit of each row that may pass a threshold at which it can refuse.
  void mark(const Frame& frame, float threshold, std::span<std::uint64_t> marks);

 private:
  LogitGate(Routine logits, std::int32_t rows);

  Routine logits_;
  std::int32_t rows_;
};

}  // namespace amble

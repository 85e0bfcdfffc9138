#pragma once

#include <memory>
#include <optional>
#include <span>

#include "host/bound/routine.h"

namespace amble::host {

/// A gate for scores of the form sigmoid(x), where no single byte limits x. A softmax of two
/// classes is an example, as it is sigmoid(a - b). This gate computes x for every row and compares
/// it with the logit of the threshold, so that the costly sigmoid is computed only for rows that
/// may pass.
class LogitGate {
 public:
  /// Nothing unless every score is a sigmoid, and there is no objectness.
  static std::optional<LogitGate> make(const std::shared_ptr<const BoundSegment>& segment);

  /// Whether the threshold is far enough from 0 to have a logit that rules out any row.
  static bool can_refuse(float threshold) { return threshold > 1e-30f; }

  /// Sets the bit in `marks` of each row that may pass. Needs can_refuse(threshold).
  void mark(const kernels::Frame& frame, float threshold, std::span<std::uint64_t> marks);

 private:
  // A logit that is the difference of two bytes of one row, each through a table.
  struct Difference {
    const BoundLoad* left = nullptr;
    const BoundLoad* right = nullptr;
  };

  LogitGate(const std::shared_ptr<const BoundSegment>& segment, const std::vector<Value>& logits);

  static std::optional<Difference> as_difference(const BoundSegment& segment, Value logit);
  void mark_by_difference(const kernels::Frame& frame, float lowest,
                          std::span<std::uint64_t> marks) const;

  std::shared_ptr<const BoundSegment> segment_;
  Routine logits_;
  std::optional<Difference> difference_;
};

}  // namespace amble::host

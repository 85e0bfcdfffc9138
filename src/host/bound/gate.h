#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/bound/logit_gate.h"
#include "host/bound/probes.h"
#include "host/bound/scanner.h"
#include "kernels/lanes.h"

namespace amble {

/// Finds the rows of a segment whose score may be above a threshold, from raw bytes alone where it
/// can. It may let too many rows through, but never too few.
class Gate {
 public:
  explicit Gate(std::shared_ptr<const BoundSegment> segment);

  /// Places in the segment's rows, rising. They stay valid until the next call.
  std::span<const std::int32_t> survivors(const Frame& frame, float threshold);

  /// One line on what is scanned at a threshold.
  std::string explain(float threshold) const;

 private:
  struct Option {
    ProbeSet set;
    std::vector<Scanner> scanners;
    std::vector<CodeSpan> spans;
  };

  void aim(float threshold);

  std::shared_ptr<const BoundSegment> segment_;
  std::vector<Option> options_;
  std::optional<float> threshold_;
  std::optional<std::size_t> chosen_;  // Absent if no option can refuse a row.
  std::optional<LogitGate> logits_;    // For when it is absent.
  std::vector<std::uint64_t> marks_;
  std::vector<std::int32_t> survivors_;
};

}  // namespace amble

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

namespace amble::host {

/// Finds the rows of a segment whose score may be above a threshold, from raw bytes alone where it
/// can. It may let too many rows through, but never too few.
class Gate {
 public:
  explicit Gate(std::shared_ptr<const BoundSegment> segment);

  /// The rows that may pass, as rising indices into Segment::rows. They stay valid until the next
  /// call.
  std::span<const std::int32_t> survivors(const kernels::Frame& frame, float threshold);

  /// One line on what is scanned at a threshold.
  std::string explain(float threshold) const;

 private:
  // One set of probes, with what is needed to scan it.
  struct Option {
    ProbeSet set;
    std::vector<Scanner> scanners;
    std::vector<CodeSpan> spans;
  };

  void aim(float threshold);
  std::optional<std::size_t> cheapest(bool may_be_loose) const;
  std::size_t list_marked();
  std::size_t scan(const kernels::Frame& frame, std::size_t option);
  void confirm(const kernels::Frame& frame, std::span<const std::int32_t> rows);

  std::shared_ptr<const BoundSegment> segment_;
  std::vector<Option> options_;
  std::optional<float> threshold_;
  std::optional<std::size_t> chosen_;  // Absent if no option can refuse a row.
  std::optional<std::size_t> backup_;  // For a frame in which a loose option passes too many rows.
  bool needs_confirming_;              // The loose option rests on an unconfirmed GateHint.
  std::size_t rows_to_confirm_ = 0;    // Until there are none, the backup is scanned in its place.
  bool is_refuted_ = false;            // Then the loose option is never used.
  std::optional<LogitGate> logits_;    // Used in place of a scan when none is chosen.
  std::vector<std::uint64_t> marks_;
  std::vector<std::int32_t> survivors_;
};

}  // namespace amble::host

#include "host/bound/logit_gate.h"

#include <algorithm>
#include <cmath>

namespace amble::host {
namespace {

// A logit at or below this cannot give a score above the threshold. It lies a little below the
// exact logit, to allow for the error of the sigmoid kernel.
float lowest_logit(float threshold) {
  const double share = std::min(threshold, 1.0f) * (1 - 1e-4);
  return static_cast<float>(std::log(share / (1 - share)));
}

}  // namespace

std::optional<LogitGate> LogitGate::make(const std::shared_ptr<const BoundSegment>& segment) {
  if (!segment->columns[Role::objectness].empty()) return std::nullopt;
  std::vector<Value> logits;
  for (const Value score : segment->columns[Role::scores]) {
    if (segment->code[score].op != kernels::Op::sigmoid) return std::nullopt;
    logits.push_back(segment->code[score].arguments[0]);
  }
  return LogitGate(Routine(segment, logits), static_cast<std::int32_t>(segment->rows.size()));
}

LogitGate::LogitGate(Routine logits, std::int32_t rows) : logits_(std::move(logits)), rows_(rows) {}

void LogitGate::mark(const kernels::Frame& frame, float threshold, std::span<std::uint64_t> marks) {
  static_assert(kernels::lane_count == 64, "A run fills one word of the marks.");
  const float lowest = lowest_logit(threshold);
  std::array<float, kernels::lane_count> highest;
  std::array<std::int32_t, kernels::lane_count> winners;
  for (std::int32_t first = 0; first < rows_; first += kernels::lane_count) {
    const int count = logits_.run_from(frame, first, rows_);
    marks[first / kernels::lane_count] = kernels::best_columns(
        logits_.columns(), nullptr, count, lowest, highest.data(), winners.data());
  }
}

}  // namespace amble::host

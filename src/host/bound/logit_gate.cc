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

// So few instructions a row let the processor wait for many cache lines at once.
template <typename Test>
void mark_pairs(const std::uint8_t* left, const std::uint8_t* right,
                std::span<const std::int32_t> addresses, std::span<std::uint64_t> marks,
                Test passes) {
  const std::size_t rows = addresses.size();  // GCC 12 does not unroll a loop whose test is a call.
#pragma GCC unroll 4
  for (std::size_t row = 0; row < rows; ++row) {
    const std::ptrdiff_t address = addresses[row];
    __builtin_prefetch(left + address + prefetch_distance, 0, second_level);
    if (passes(left[address], right[address])) [[unlikely]] {
      marks[row / 64] |= std::uint64_t{1} << (row % 64);
    }
  }
}

}  // namespace

std::optional<LogitGate> LogitGate::make(const std::shared_ptr<const BoundSegment>& segment) {
  if (!segment->columns[Role::objectness].empty()) return std::nullopt;
  std::vector<Value> logits;
  for (const Value score : segment->columns[Role::scores]) {
    if (segment->code[score].op != kernels::Op::sigmoid) return std::nullopt;
    logits.push_back(segment->code[score].arguments[0]);
  }
  return LogitGate(segment, logits);
}

LogitGate::LogitGate(const std::shared_ptr<const BoundSegment>& segment,
                     const std::vector<Value>& logits)
    : segment_(segment),
      logits_(segment, logits),
      difference_(logits.size() == 1 ? as_difference(*segment, logits[0]) : std::nullopt) {}

std::optional<LogitGate::Difference> LogitGate::as_difference(const BoundSegment& segment,
                                                              Value logit) {
  const auto [op, arguments] = segment.code[logit];
  if (op != kernels::Op::sub) return std::nullopt;
  const BoundLoad* left = segment.load_at(arguments[0]);
  const BoundLoad* right = segment.load_at(arguments[1]);
  if (left == nullptr || right == nullptr || left->values < 0 || right->values < 0) return {};
  const ByteAddress a = left->bytes[0];
  const ByteAddress b = right->bytes[0];
  if (a.tensor != b.tensor || a.pattern != b.pattern) return std::nullopt;
  return Difference{left, right};
}

void LogitGate::mark_by_difference(const kernels::Frame& frame, float lowest,
                                   std::span<std::uint64_t> marks) const {
  const auto [left, right] = *difference_;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(frame.tensors[left->bytes[0].tensor]);
  const std::uint8_t* left_codes = bytes + left->bytes[0].offset;
  const std::uint8_t* right_codes = bytes + right->bytes[0].offset;
  const std::span<const std::int32_t> addresses = segment_->patterns[left->bytes[0].pattern];
  const bool on_one_scale = left->values == right->values && left->plain && left->scale > 0 &&
                            std::abs(left->zero_point) < 1024;
  if (!on_one_scale) {
    const ByteTable& left_values = segment_->byte_tables[left->values];
    const ByteTable& right_values = segment_->byte_tables[right->values];
    return mark_pairs(left_codes, right_codes, addresses, marks, [&, lowest](int a, int b) {
      return left_values[a] - right_values[b] > lowest;
    });
  }
  // The codes are then compared as they are. A hundredth of a step covers the floats' rounding.
  const auto most_that_fails =
      static_cast<int>(std::floor(std::clamp(lowest / left->scale - 0.01f, -256.0f, 256.0f)));
  if (left->type == ElementType::int8) {
    return mark_pairs(left_codes, right_codes, addresses, marks,
                      [=](std::int8_t a, std::int8_t b) { return a - b > most_that_fails; });
  }
  mark_pairs(left_codes, right_codes, addresses, marks,
             [=](int a, int b) { return a - b > most_that_fails; });
}

void LogitGate::mark(const kernels::Frame& frame, float threshold, std::span<std::uint64_t> marks) {
  static_assert(kernels::lane_count == 64, "A run fills one word of the marks.");
  const float lowest = lowest_logit(threshold);
  if (difference_) return mark_by_difference(frame, lowest, marks);
  const auto rows = static_cast<std::int32_t>(segment_->rows.size());
  std::array<float, kernels::lane_count> highest;
  std::array<std::int32_t, kernels::lane_count> winners;
  for (std::int32_t first = 0; first < rows; first += kernels::lane_count) {
    const int count = logits_.run_from(frame, first, rows);
    marks[first / kernels::lane_count] = kernels::best_columns(
        logits_.columns(), nullptr, count, lowest, highest.data(), winners.data());
  }
}

}  // namespace amble::host

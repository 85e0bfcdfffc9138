#include "host/bound/gate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "host/bound/word_keys.h"

namespace amble::host {
namespace {

// Finding the class of one survivor costs about as much as scanning all the scores of so many rows.
constexpr std::size_t scanned_rows_per_survivor = 4;
// An unconfirmed bound is used once it has held for so many rows above the threshold.
constexpr std::size_t confirming_rows = 32;

// The highest score that the probed bytes of a row can lead to.
float ceiling_of_row(const BoundSegment& segment, const ProbeSet& set, const kernels::Frame& frame,
                     std::int32_t row) {
  float highest = -INFINITY;
  for (const auto& [address, ceiling] : set.probes) {
    const std::byte key =
        frame.tensors[address.tensor][segment.patterns[address.pattern][row] + address.offset];
    highest = std::max(highest, set.ceilings[ceiling][std::to_integer<int>(key)]);
  }
  return highest;
}

// The shortest span that holds every byte whose ceiling is above the threshold. It is what remains
// after the longest run of bytes that cannot pass, where 0 counts as following 255.
CodeSpan passing_codes(const ByteTable& ceiling, float threshold) {
  CodeSpan span = {.count = 256};
  int run = 0;
  for (int code = 0; code < 512 && run < 256; ++code) {
    run = ceiling[code % 256] > threshold ? 0 : run + 1;
    if (256 - run < span.count) span = {static_cast<std::uint8_t>(code + 1), 256 - run};
  }
  return span;
}

std::vector<Scanner> scanners_for(const BoundSegment& segment, const ProbeSet& set) {
  std::map<std::pair<int, int>, std::vector<Scanner::Probe>> groups;
  for (const auto& [address, ceiling] : set.probes) {
    groups[{address.tensor, address.pattern}].push_back({address.offset, ceiling});
  }
  std::vector<Scanner> scanners;
  scanners.reserve(groups.size());
  for (auto& [group, probes] : groups) {
    scanners.emplace_back(segment, group.first, group.second, std::move(probes));
  }
  return scanners;
}

std::string codes_text(CodeSpan span, const TensorSpec& spec) {
  if (span.count == 0) return "which no code passes";
  const ElementType type = spec.type;
  const int last = (span.first + span.count - 1) % 256;
  if (has_word_keys(spec)) {
    return text("for codes from {} to {}", lowest_word(span.first), lowest_word(last + 1) - 1);
  }
  if (element_size(type) > 1) {
    return text("for a top byte from {:#04x} to {:#04x}", span.first, last);
  }
  const int flip = rank_flip(type);
  const auto code = [&](int byte) { return (byte ^ flip) - flip; };
  if (code(last) == 255 - flip) return text("from code {} up", code(span.first));
  return text("for codes from {} round to {}", code(span.first), code(last));
}

}  // namespace

Gate::Gate(std::shared_ptr<const BoundSegment> segment)
    : segment_(std::move(segment)),
      needs_confirming_(std::ranges::any_of(
          segment_->hints, [](const auto& entry) { return entry.second.unconfirmed; })),
      logits_(LogitGate::make(segment_)),
      marks_(divide_up(std::ssize(segment_->rows), 64)),
      survivors_(segment_->rows.size()) {
  for (ProbeSet& set : derive_probes(*segment_)) {
    Option& option = options_.emplace_back();
    option.scanners = scanners_for(*segment_, set);
    option.spans.resize(set.ceilings.size());
    option.set = std::move(set);
  }
}

// The option that reads the fewest bytes, and among those the one that passes fewest codes.
std::optional<std::size_t> Gate::cheapest(bool may_be_loose) const {
  std::optional<std::size_t> best;
  std::pair<std::size_t, int> lowest_cost;
  for (std::size_t i = 0; i < options_.size(); ++i) {
    const Option& option = options_[i];
    const int widest = std::ranges::max(option.spans, {}, &CodeSpan::count).count;
    const std::pair cost(option.set.probes.size(), widest);
    if (widest == 256 || (option.set.loose && !may_be_loose)) continue;
    if (best && cost >= lowest_cost) continue;
    best = i;
    lowest_cost = cost;
  }
  return best;
}

void Gate::aim(float threshold) {
  // Rows that passed a lower threshold may say nothing about the scores above this one.
  if (needs_confirming_ && (!threshold_ || threshold > *threshold_)) {
    rows_to_confirm_ = confirming_rows;
  }
  threshold_ = threshold;
  for (Option& option : options_) {
    std::ranges::transform(
        option.set.ceilings, option.spans.begin(),
        [&](const ByteTable& ceiling) { return passing_codes(ceiling, threshold); });
  }
  chosen_ = cheapest(!needs_confirming_ || cheapest(false));
  backup_ = chosen_ && options_[*chosen_].set.loose ? cheapest(false) : std::nullopt;
  if (!chosen_) std::iota(survivors_.begin(), survivors_.end(), 0);
  for (const std::optional<std::size_t> used : {chosen_, backup_}) {
    if (!used) continue;
    for (Scanner& scanner : options_[*used].scanners) scanner.set_spans(options_[*used].spans);
  }
}

// Moves the marked rows into survivors_, and returns their number.
std::size_t Gate::list_marked() {
  std::size_t count = 0;
  for (std::size_t word = 0; word < marks_.size(); ++word) {
    if (marks_[word] == 0) continue;
    for (std::uint64_t bits = std::exchange(marks_[word], 0); bits != 0; bits &= bits - 1) {
      survivors_[count++] = static_cast<std::int32_t>(word * 64 + std::countr_zero(bits));
    }
  }
  return count;
}

std::size_t Gate::scan(const kernels::Frame& frame, std::size_t option) {
  for (Scanner& scanner : options_[option].scanners) scanner.scan(frame.tensors, marks_);
  return list_marked();
}

// Where a bound holds, its ceiling is at least that of the scores themselves.
void Gate::confirm(const kernels::Frame& frame, std::span<const std::int32_t> rows) {
  for (const std::int32_t row : rows) {
    const float own = ceiling_of_row(*segment_, options_[*backup_].set, frame, row);
    if (ceiling_of_row(*segment_, options_[*chosen_].set, frame, row) < own) is_refuted_ = true;
  }
  rows_to_confirm_ -= std::min(rows_to_confirm_, rows.size());
}

std::span<const std::int32_t> Gate::survivors(const kernels::Frame& frame, float threshold) {
  if (threshold_ != threshold) aim(threshold);
  if (!chosen_) {
    if (!logits_ || !LogitGate::can_refuse(threshold)) return survivors_;
    logits_->mark(frame, threshold, marks_);
    return std::span(survivors_).first(list_marked());
  }
  if (backup_ && (is_refuted_ || rows_to_confirm_ > 0)) {
    const auto rows = std::span(survivors_).first(scan(frame, *backup_));
    if (!is_refuted_) confirm(frame, rows);
    return rows;
  }
  std::size_t count = scan(frame, *chosen_);
  if (backup_ && count * scanned_rows_per_survivor > survivors_.size()) {
    count = scan(frame, *backup_);
  }
  return std::span(survivors_).first(count);
}

std::string Gate::explain(float threshold) const {
  Gate aimed = *this;
  aimed.aim(threshold);
  const std::size_t rows = segment_->rows.size();
  if (!aimed.chosen_) {
    const bool by_logit = logits_ && LogitGate::can_refuse(threshold);
    return text("{} rows: no single byte bounds the score, so {} is computed for all", rows,
                by_logit ? "its logit" : "it");
  }
  const Option& option =
      aimed.options_[is_refuted_ && aimed.backup_ ? *aimed.backup_ : *aimed.chosen_];
  std::map<int, std::set<int>> ceilings_by_tensor;
  std::size_t bytes = 0;
  for (const auto& [address, ceiling] : option.set.probes) {
    bytes += has_word_keys(segment_->specs.at(address.tensor)) ? 4 : 1;
    ceilings_by_tensor[address.tensor].insert(ceiling);
  }
  std::vector<std::string> parts;
  for (const auto& [tensor, ceilings] : ceilings_by_tensor) {
    const TensorSpec& spec = segment_->specs.at(tensor);
    const std::string codes = ceilings.size() == 1
                                  ? codes_text(option.spans[*ceilings.begin()], spec)
                                  : "each for its own codes";
    parts.push_back(text("'{}' {}", spec.name, codes));
  }
  const bool waits = aimed.backup_ && !is_refuted_ && aimed.rows_to_confirm_ > 0;
  return text("{} rows: scans {} byte{} a row of {}{}", rows, bytes, bytes == 1 ? "" : "s",
              join(parts), waits ? ", once detections have confirmed that bound" : "");
}

}  // namespace amble::host

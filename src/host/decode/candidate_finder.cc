#include "host/decode/candidate_finder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "host/decode/options.h"

namespace amble::host {
namespace {

using kernels::Frame;

// The first batch is nearly always the only one. Later ones grow, so that there are few passes even
// if NMS drops almost everything.
constexpr std::size_t smallest_batch = 1 << 14;
constexpr std::size_t largest_batch = 1 << 19;
constexpr std::size_t batch_growth = 4;
constexpr std::size_t candidates_per_detection = 16;

bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score : a.order < b.order;
}

}  // namespace

CandidateFinder::CandidateFinder(std::span<const std::shared_ptr<const BoundSegment>> segments,
                                 const Selection& selection)
    : selection_(selection) {
  parts_.reserve(segments.size());
  for (const auto& segment : segments) {
    parts_.push_back({Gate(segment), Scorer(segment, static_cast<int>(parts_.size()))});
  }
}

void CandidateFinder::start(const Frame& frame, const Query& query) {
  query_ = query;
  query_.every_class = query.every_class || selection_.pairs > 0;
  batch_size_ =
      std::clamp(candidates_per_detection * query.max_detections, smallest_batch, largest_batch);
  finished_ = false;
  last_given_.reset();
  survivors_ = 0;
  for (Part& part : parts_) {
    const std::span<const std::int32_t> rows = part.gate.survivors(frame, query.threshold);
    part.scorer.expect(frame, rows);
    part.rows.assign(rows.begin(), rows.end());
    survivors_ += rows.size();
  }
}

// Whether the candidates may be too many to hold at once. Bounding them under a TopK of rows takes
// an extra pass, which pays only when there can be very many.
bool CandidateFinder::is_crowded() const {
  const std::size_t room = 2 * (selection_.rows > 0 ? largest_batch : batch_size_);
  return query_.every_class && survivors_ * parts_[0].scorer.class_count() > room;
}

// A TopK of rows ranks them by their best class, so it can choose before the others are listed.
void CandidateFinder::keep_selected_rows(const Frame& frame) {
  if (survivors_ <= static_cast<std::size_t>(selection_.rows)) return;
  for (Part& part : parts_) {
    part.scorer.score(frame, part.rows, query_.threshold, false, candidates_);
    part.rows.clear();
  }
  sorter_.select(candidates_, {.rows = selection_.rows});
  for (const Candidate& best : candidates_) parts_[best.segment].rows.push_back(best.place);
  for (Part& part : parts_) std::ranges::sort(part.rows);
  candidates_.clear();
}

void CandidateFinder::collect_all(const Frame& frame) {
  for (Part& part : parts_) {
    part.scorer.score(frame, part.rows, query_.threshold, query_.every_class, candidates_);
  }
  finished_ = true;
}

// Drops all but the best `count` candidates, and returns the worst that stays. Their order is kept,
// since the sorter is quickest on candidates that come row by row.
Candidate CandidateFinder::keep_best(std::size_t count) {
  spare_ = candidates_;
  const auto last = spare_.begin() + static_cast<std::ptrdiff_t>(count - 1);
  std::ranges::nth_element(spare_, last, ranks_before);
  const Candidate worst = *last;
  std::erase_if(candidates_, [&](const Candidate& one) { return ranks_before(worst, one); });
  return worst;
}

// Collects the best `count` candidates among those not yet given, or all if there are few more.
// Once there are too many, the worst that stays sets the threshold for the remaining rows.
void CandidateFinder::collect_best(const Frame& frame, std::size_t count,
                                   const DecodeOptions* filter) {
  const auto is_left_out = [&](const Candidate& one) {
    return (last_given_ && !ranks_before(*last_given_, one)) ||
           (filter != nullptr && !is_wanted(*filter, one));
  };
  std::optional<Candidate> worst;
  for (Part& part : parts_) {
    for (std::span<const std::int32_t> rest = part.rows; !rest.empty();) {
      const auto rows = rest.first(std::min<std::size_t>(rest.size(), kernels::lane_count));
      rest = rest.subspan(rows.size());
      float threshold = worst ? worst->score : query_.threshold;
      const bool wins_ties = worst && part.scorer.first_order(rows[0]) < worst->order;
      if (wins_ties) threshold = std::nextafter(threshold, -INFINITY);
      const std::ptrdiff_t known = std::ssize(candidates_);
      part.scorer.score(frame, rows, threshold, true, candidates_);
      if (last_given_ || filter != nullptr) {
        const auto end = candidates_.end();
        candidates_.erase(std::remove_if(candidates_.begin() + known, end, is_left_out), end);
      }
      if (candidates_.size() > 2 * count) worst = keep_best(count);
    }
  }
  if (worst) last_given_ = keep_best(count);
  finished_ = !worst;
}

std::span<const Candidate> CandidateFinder::next_batch(const Frame& frame) {
  candidates_.clear();
  if (finished_) return {};
  if (!last_given_ && !is_crowded()) {
    collect_all(frame);
  } else if (selection_.rows > 0) {
    keep_selected_rows(frame);
    collect_all(frame);
  } else if (selection_.pairs > 0) {
    collect_best(frame, std::max<std::size_t>(selection_.pairs, smallest_batch), nullptr);
    finished_ = true;
  } else {
    collect_best(frame, batch_size_, query_.filter);
    batch_size_ = std::min(batch_size_ * batch_growth, largest_batch);
  }
  sorter_.select(candidates_, selection_);
  if (query_.filter != nullptr) {
    std::erase_if(candidates_, [&](const Candidate& c) { return !is_wanted(*query_.filter, c); });
  }
  return candidates_;
}

std::vector<std::string> CandidateFinder::explain_gates(float threshold) const {
  std::vector<std::string> lines;
  lines.reserve(parts_.size());
  for (const Part& part : parts_) lines.push_back(part.gate.explain(threshold));
  return lines;
}

std::string CandidateFinder::explain_scores() const {
  const Scorer& scorer = parts_[0].scorer;
  return scorer.compares_codes() ? "the class by comparing codes"
                                 : text("scores in {} steps", scorer.step_count());
}

}  // namespace amble::host

#include "host/decode/scorer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace amble::host {
namespace {

constexpr std::size_t most_prefetched_boxes = 256;

// A label that a graph computed. Anything that is no class number becomes -1.
std::int32_t to_label(float number) {
  return std::abs(number) < 0x1p30f ? static_cast<std::int32_t>(std::nearbyint(number)) : -1;
}

}  // namespace

Scorer::Scorer(const std::shared_ptr<const BoundSegment>& segment, int segment_number)
    : segment_(segment),
      segment_number_(segment_number),
      class_count_(static_cast<int>(segment->columns[Role::scores].size())),
      first_label_column_(static_cast<int>(segment->columns[Role::objectness].size())),
      has_labels_(!segment->columns[Role::classes].empty()),
      codes_(find_class_codes(*segment)),
      routine_(codes_ ? Routine(segment, {Role::objectness, Role::classes})
                      : Routine(segment, {Role::objectness, Role::classes, Role::scores})),
      score_bytes_(segment, {Role::objectness, Role::scores}),
      box_bytes_(segment, {Role::boxes, Role::angle}),
      passing_(class_count_) {}

std::optional<Scorer::ClassCodes> Scorer::find_class_codes(const BoundSegment& segment) {
  const std::vector<Value>& columns = segment.columns[Role::scores];
  const BoundLoad* first = segment.load_at(columns[0]);
  if (columns.size() == 1 || first == nullptr || first->values < 0) return std::nullopt;
  ClassCodes codes{.first = first->bytes[0], .flip = rank_flip(first->type)};
  for (const Value column : columns) {
    const BoundLoad* load = segment.load_at(column);
    if (load == nullptr || load->values != first->values) return std::nullopt;
    const ByteAddress address = load->bytes[0];
    if (address.tensor != codes.first.tensor || address.pattern != codes.first.pattern) return {};
    if (codes.offsets.empty() || address.offset != codes.offsets.back() + 1) {
      codes.runs.push_back({address.offset, 0, static_cast<std::int32_t>(codes.offsets.size())});
    }
    ++codes.runs.back().length;
    codes.offsets.push_back(address.offset);
  }
  for (int rank = 0; rank < 256; ++rank) {
    const float score = segment.byte_tables[first->values][rank ^ codes.flip];
    if (std::isnan(score) || (rank > 0 && score < codes.scores[rank - 1])) return std::nullopt;
    codes.scores[rank] = score;
    const bool tied = rank > 0 && score == codes.scores[rank - 1];
    codes.lowest_equal[rank] = tied ? codes.lowest_equal[rank - 1] : rank;
  }
  const bool in_planes =
      codes.runs.size() == columns.size() && columns.size() <= kernels::most_planes;
  const std::int64_t last_window = segment.specs.at(codes.first.tensor).layout.bytes -
                                   std::ranges::max(codes.offsets) - kernels::plane_window;
  if (in_planes && last_window >= 0) codes.last_window = static_cast<std::int32_t>(last_window);
  return codes;
}

void Scorer::add(const Batch& batch, int lane, int column, float score) const {
  const std::int32_t place = batch.rows[lane];
  const std::int32_t label =
      has_labels_ ? to_label(routine_.column(first_label_column_ + column)[lane]) : column;
  batch.candidates.push_back({score, first_order(place) + column, label, segment_number_, place});
}

void Scorer::expect(const kernels::Frame& frame, std::span<const std::int32_t> rows) const {
  if (rows.size() <= kernels::lane_count) score_bytes_.ask_for(frame, rows);
}

// With few candidates, NMS is sure to need all of their boxes.
void Scorer::ask_for_boxes(const kernels::Frame& frame,
                           std::span<const Candidate> candidates) const {
  std::array<std::int32_t, most_prefetched_boxes> rows;
  if (candidates.size() > rows.size()) return;
  std::ranges::transform(candidates, rows.begin(), &Candidate::place);
  box_bytes_.ask_for(frame, std::span(rows).first(candidates.size()));
}

// The rows that pass lie in clusters, so one window of the planes often serves several.
void Scorer::find_best_in_planes(const Batch& batch, kernels::BestCode* best) const {
  constexpr int width = kernels::plane_window;
  const ClassCodes& codes = *codes_;
  const Pattern& addresses = segment_->patterns[codes.first.pattern];
  const std::byte* bytes = batch.frame.tensors[codes.first.tensor];
  kernels::BestInWindow found;
  std::int32_t start = -width;
  for (const std::int32_t place : batch.rows) {
    const std::int32_t address = addresses[place];
    if (address < start || address >= start + width) {
      start = std::min(address / width * width, *codes.last_window);
      kernels::best_in_planes(bytes + start, codes.offsets, codes.flip, found);
    }
    *best = {found.planes[address - start], found.ranks[address - start]};
    // An earlier class with a lower code may have the same score.
    if (codes.lowest_equal[best->rank] != best->rank) {
      kernels::best_codes(std::array{bytes + address}, {codes.runs, codes.flip}, codes.lowest_equal,
                          best);
    }
    ++best;
  }
}

void Scorer::find_best_in_runs(const Batch& batch, kernels::BestCode* best) const {
  const ClassCodes& codes = *codes_;
  const Pattern& addresses = segment_->patterns[codes.first.pattern];
  std::array<const std::byte*, kernels::lane_count> rows;
  for (std::size_t lane = 0; lane < batch.rows.size(); ++lane) {
    rows[lane] = batch.frame.tensors[codes.first.tensor] + addresses[batch.rows[lane]];
  }
  kernels::best_codes(std::span(rows).first(batch.rows.size()), {codes.runs, codes.flip},
                      codes.lowest_equal, best);
}

void Scorer::best_by_code(const Batch& batch) {
  const ClassCodes& codes = *codes_;
  std::array<kernels::BestCode, kernels::lane_count> best;
  if (codes.last_window) {
    find_best_in_planes(batch, best.data());
  } else {
    find_best_in_runs(batch, best.data());
  }
  for (int lane = 0; lane < std::ssize(batch.rows); ++lane) {
    const float factor = batch.objectness != nullptr ? batch.objectness[lane] : 1;
    const float score = codes.scores[best[lane].rank] * factor;
    if (score > batch.threshold) add(batch, lane, best[lane].column, score);
  }
}

void Scorer::every_by_code(const Batch& batch) {
  const ClassCodes& codes = *codes_;
  const Pattern& addresses = segment_->patterns[codes.first.pattern];
  for (int lane = 0; lane < std::ssize(batch.rows); ++lane) {
    const std::byte* row = batch.frame.tensors[codes.first.tensor] + addresses[batch.rows[lane]];
    const float factor = batch.objectness != nullptr ? batch.objectness[lane] : 1;
    const auto passes = [&](float score) { return score * factor > batch.threshold; };
    // Only a positive, finite factor keeps the scores in the order of their codes.
    const bool ordered = factor > 0 && std::isfinite(factor);
    const auto lowest =
        ordered ? std::ranges::lower_bound(codes.scores, true, {}, passes) - codes.scores.begin()
                : 0;
    if (lowest == 256) continue;
    const std::size_t count =
        kernels::columns_from_rank(row, {codes.runs, codes.flip}, lowest, passing_.data());
    for (const std::int32_t column : std::span(passing_).first(count)) {
      const int rank = std::to_integer<int>(row[codes.offsets[column]]) ^ codes.flip;
      if (passes(codes.scores[rank])) add(batch, lane, column, codes.scores[rank] * factor);
    }
  }
}

void Scorer::best_by_value(const Batch& batch) {
  std::array<float, kernels::lane_count> scores;
  std::array<std::int32_t, kernels::lane_count> columns;
  std::uint64_t passing = kernels::best_columns(
      routine_.columns(first_score_column()), batch.objectness, static_cast<int>(batch.rows.size()),
      batch.threshold, scores.data(), columns.data());
  for (; passing != 0; passing &= passing - 1) {
    const int lane = std::countr_zero(passing);
    add(batch, lane, columns[lane], scores[lane]);
  }
}

void Scorer::every_by_value(const Batch& batch) {
  for (int lane = 0; lane < std::ssize(batch.rows); ++lane) {
    const float factor = batch.objectness != nullptr ? batch.objectness[lane] : 1;
    for (int column = 0; column < class_count_; ++column) {
      const float score = routine_.column(first_score_column() + column)[lane] * factor;
      if (score > batch.threshold) add(batch, lane, column, score);
    }
  }
}

void Scorer::score(const kernels::Frame& frame, std::span<const std::int32_t> rows, float threshold,
                   bool every_class, std::vector<Candidate>& candidates) {
  const std::size_t known = candidates.size();
  const float* objectness = first_label_column_ > 0 ? routine_.column(0) : nullptr;
  for (std::size_t first = 0; first < rows.size(); first += kernels::lane_count) {
    const std::size_t count = std::min<std::size_t>(kernels::lane_count, rows.size() - first);
    const Batch batch = {frame, rows.subspan(first, count), threshold, objectness, candidates};
    // By the end of a long scan, the rows that passed have left the nearest caches again.
    if (codes_ && rows.size() > kernels::lane_count) score_bytes_.ask_for(frame, batch.rows);
    if (routine_.width() > 0) routine_.run(frame, batch.rows);
    if (codes_ && every_class) {
      every_by_code(batch);
    } else if (codes_) {
      best_by_code(batch);
    } else if (every_class) {
      every_by_value(batch);
    } else {
      best_by_value(batch);
    }
  }
  ask_for_boxes(frame, std::span(candidates).subspan(known));
}

}  // namespace amble::host

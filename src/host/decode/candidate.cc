#include "host/decode/candidate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernels/ranks.h"

namespace amble::host {
namespace {

std::uint32_t rank_of(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0f);  // Adding 0 turns -0 into +0.
  return (bits >> 31) != 0 ? bits : 0x7fffffffu - bits;
}

bool same_row(const Candidate& a, const Candidate& b) {
  return a.segment == b.segment && a.place == b.place;
}

}  // namespace

void CandidateSorter::sort_few_keys(const std::vector<Candidate>& candidates) {
  const int count = static_cast<int>(keys_.size());
  if (count < 2) return;
  kernels::FewKeys few;
  for (int i = 0; i < count; ++i) {
    few.major[i] = static_cast<std::int32_t>(keys_[i].rank ^ 0x80000000u);
    few.minor[i] = candidates[keys_[i].index].order;
  }
  std::array<std::int32_t, kernels::few_keys> places;
  kernels::sorted_places(few, count, places);
  spare_keys_ = keys_;
  for (int i = 0; i < count; ++i) keys_[places[i]] = spare_keys_[i];
}

// Candidates nearly always come in order already. Then a stable radix sort by score is enough, and
// is several times faster than comparing.
void CandidateSorter::sort_many_keys(const std::vector<Candidate>& candidates) {
  if (!std::ranges::is_sorted(candidates, {}, &Candidate::order)) {
    std::ranges::sort(keys_, [&](Key a, Key b) {
      if (a.rank != b.rank) return a.rank < b.rank;
      return candidates[a.index].order < candidates[b.index].order;
    });
    return;
  }
  std::array<std::array<std::uint32_t, 256>, 4> starts = {};
  for (const Key key : keys_) {
    for (int digit = 0; digit < 4; ++digit) ++starts[digit][(key.rank >> (8 * digit)) & 0xff];
  }
  spare_keys_.resize(keys_.size());
  for (int digit = 0; digit < 4; ++digit) {
    auto& next = starts[digit];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
    for (const Key key : keys_) spare_keys_[next[(key.rank >> (8 * digit)) & 0xff]++] = key;
    keys_.swap(spare_keys_);
  }
}

void CandidateSorter::reorder(std::vector<Candidate>& candidates) {
  if (keys_.size() <= kernels::few_keys) {
    sort_few_keys(candidates);
  } else {
    sort_many_keys(candidates);
  }
  spare_ = candidates;
  for (std::size_t i = 0; i < keys_.size(); ++i) candidates[i] = spare_[keys_[i].index];
}

void CandidateSorter::sort(std::vector<Candidate>& candidates) {
  keys_.resize(candidates.size());
  for (std::int32_t i = 0; i < std::ssize(candidates); ++i) {
    keys_[i] = {rank_of(candidates[i].score), i};
  }
  reorder(candidates);
}

void CandidateSorter::select(std::vector<Candidate>& candidates, const Selection& selection) {
  if (selection.rows > 0) {
    keys_.clear();
    for (std::size_t first = 0, end = 0; first < candidates.size(); first = end) {
      std::uint32_t best = rank_of(candidates[first].score);
      for (; end < candidates.size() && same_row(candidates[first], candidates[end]); ++end) {
        best = std::min(best, rank_of(candidates[end].score));
      }
      for (std::size_t i = first; i < end; ++i) {
        keys_.push_back({best, static_cast<std::int32_t>(i)});
      }
    }
    reorder(candidates);
    std::int32_t rows = 0;
    for (std::int32_t i = 0; i < std::ssize(candidates); ++i) {
      if (i == 0 || !same_row(candidates[i - 1], candidates[i])) ++rows;
      candidates[i].order = i;
      if (rows > selection.rows) candidates.resize(i);
    }
  }
  sort(candidates);
  if (selection.pairs > 0 && std::ssize(candidates) > selection.pairs) {
    candidates.resize(selection.pairs);
  }
}

}  // namespace amble::host

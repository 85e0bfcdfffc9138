#pragma once

#include <cstdint>
#include <vector>

#include "host/program/row_program.h"

namespace amble::host {

/// A row and class whose score passed, before NMS.
struct Candidate {
  float score = 0;
  std::int32_t order = 0;  ///< Breaks ties: row * score columns + column.
  std::int32_t label = 0;
  std::int32_t segment = 0;
  std::int32_t place = 0;  ///< The row, as an index into Segment::rows.
};

/// Sorts candidates by falling score, then by order. It keeps its memory between frames.
class CandidateSorter {
 public:
  /// Sorts, and drops what the graph's TopK nodes drop, breaking ties as they do. The candidates
  /// of a row must lie together.
  void select(std::vector<Candidate>& candidates, const Selection& selection);

 private:
  struct Key {
    std::uint32_t rank;  // Rises as the score falls.
    std::int32_t index;
  };

  void sort(std::vector<Candidate>& candidates);
  void sort_few_keys(const std::vector<Candidate>& candidates);
  void sort_many_keys(const std::vector<Candidate>& candidates);
  void reorder(std::vector<Candidate>& candidates);

  std::vector<Key> keys_;
  std::vector<Key> spare_keys_;
  std::vector<Candidate> spare_;
};

}  // namespace amble::host

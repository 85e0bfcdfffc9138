#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/bound/prefetcher.h"
#include "host/bound/routine.h"
#include "host/decode/candidate.h"
#include "kernels/ranks.h"

namespace amble::host {

/// Computes the scores of a segment's surviving rows, and makes a candidate of each that passes.
class Scorer {
 public:
  Scorer(const std::shared_ptr<const BoundSegment>& segment, int segment_number);

  /// Says which rows will be scored soon, so that their bytes can be on their way from memory.
  void expect(const kernels::Frame& frame, std::span<const std::int32_t> rows) const;

  /// Appends the candidates, by row and then by column: a row's best class, or all that pass.
  void score(const kernels::Frame& frame, std::span<const std::int32_t> rows, float threshold,
             bool every_class, std::vector<Candidate>& candidates);

  /// True if every class's score is the same rising function of one byte, as a sigmoid of int8
  /// logits is. The best class is then found by comparing the bytes, and only its score is looked
  /// up.
  bool compares_codes() const { return codes_.has_value(); }

  /// The Candidate::order of the first class of a row.
  std::int32_t first_order(std::int32_t place) const {
    return segment_->rows[place] * class_count_;
  }

  int class_count() const { return class_count_; }
  int step_count() const { return routine_.step_count(); }

 private:
  struct ClassCodes {
    ByteAddress first;
    std::uint8_t flip = 0;
    std::vector<kernels::CodeRun> runs;
    std::vector<std::int32_t> offsets;                // By column.
    ByteTable scores = {};                            // By rank.
    std::array<std::uint8_t, 256> lowest_equal = {};  // The lowest rank with the same score.
    // If the codes lie in planes, the last address at which a window stays inside the buffer.
    std::optional<std::int32_t> last_window;
  };

  struct Batch {
    const kernels::Frame& frame;
    std::span<const std::int32_t> rows;
    float threshold;
    const float* objectness;  // Null if there is none.
    std::vector<Candidate>& candidates;
  };

  static std::optional<ClassCodes> find_class_codes(const BoundSegment& segment);
  int first_score_column() const { return routine_.width() - class_count_; }
  void add(const Batch& batch, int lane, int column, float score) const;
  void ask_for_boxes(const kernels::Frame& frame, std::span<const Candidate> candidates) const;
  void find_best_in_planes(const Batch& batch, kernels::BestCode* best) const;
  void find_best_in_runs(const Batch& batch, kernels::BestCode* best) const;
  void best_by_code(const Batch& batch);
  void every_by_code(const Batch& batch);
  void best_by_value(const Batch& batch);
  void every_by_value(const Batch& batch);

  std::shared_ptr<const BoundSegment> segment_;
  int segment_number_;
  int class_count_;
  int first_label_column_;  // In the routine, after the objectness.
  bool has_labels_;
  std::optional<ClassCodes> codes_;
  Routine routine_;  // Objectness, labels, and the scores unless codes are compared.
  Prefetcher score_bytes_;
  Prefetcher box_bytes_;
  std::vector<std::int32_t> passing_;
};

}  // namespace amble::host

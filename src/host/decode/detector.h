#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/bound/gate.h"
#include "host/decode/mask_maker.h"
#include "host/decode/scorer.h"
#include "host/decode/suppressor.h"

namespace amble {

/// The detect task: gate, scores, boxes, NMS, and then keypoints and masks for what was kept.
class Detector {
 public:
  Detector(const RowProgram& program, std::span<const Source> sources, const Task& task);

  void detect(const Frame& frame, const DecodeOptions& options, const FrameMapping& mapping,
              Results& results);

  /// For a detection of the last call.
  void make_mask(const Frame& frame, std::size_t index, Results& results);

  std::vector<std::string> explain(const DecodeOptions& options) const;

  /// How much of the last frame was computed, for tests and benchmarks.
  struct Work {
    std::size_t survivors = 0;
    std::size_t prototype_pixels = 0;
  };
  Work work() const { return {survivors_, masks_ ? masks_->computed_pixels() : 0}; }

 private:
  struct Part {
    Gate gate;
    Scorer scorer;
    Routine boxes;    // Four columns, and the angle.
    Routine details;  // Keypoints, then mask coefficients.
  };

  void collect(const Frame& frame, const DecodeOptions& options);
  void suppress(const Frame& frame, const DecodeOptions& options, Results& results);
  void add_details(const Frame& frame, Results& results);
  Box box_from(const float* numbers) const;

  /// Fills `values` with the columns of one of the routines, candidate by candidate.
  void compute(const Frame& frame, Routine Part::* routine, std::span<const Candidate> candidates,
               std::vector<float>& values);

  std::vector<Part> parts_;
  Selection selection_;
  BoxFormat box_format_;
  BoxUnits box_units_;
  bool nms_;
  bool oriented_;
  int keypoint_size_;
  int keypoint_columns_;
  std::optional<MaskMaker> masks_;

  FrameMapping mapping_;
  std::size_t survivors_ = 0;
  CandidateSorter sorter_;
  Suppressor suppressor_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> kept_;
  std::vector<float> box_values_;
  std::vector<float> detail_values_;
};

}  // namespace amble

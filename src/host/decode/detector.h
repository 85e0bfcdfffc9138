#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/decode/candidate_finder.h"
#include "host/decode/mask_maker.h"
#include "host/decode/suppressor.h"

namespace amble::host {

/// Runs the detect task in steps that each see fewer rows: the gates scan all rows, scores and
/// boxes are computed for those that pass, and keypoints and masks only for those that NMS keeps.
class Detector {
 public:
  Detector(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task);

  void detect(const kernels::Frame& frame, const DecodeOptions& options,
              const FrameMapping& mapping, Results& results);

  /// For a detection of the last call.
  void make_mask(const kernels::Frame& frame, std::size_t index, Results& results);

  std::vector<std::string> explain(const DecodeOptions& options) const;

  /// How much of the last frame was computed, for tests and benchmarks.
  struct Work {
    std::size_t survivors = 0;
    std::size_t prototype_pixels = 0;
  };
  Work work() const { return {finder_.survivors(), masks_ ? masks_->computed_pixels() : 0}; }

 private:
  using Segments = std::vector<std::shared_ptr<const BoundSegment>>;

  // The routines of one segment.
  struct Part {
    Routine boxes;    // Four columns, and the angle.
    Routine details;  // Keypoints, then mask coefficients.
  };

  Detector(const RowProgram& program, const Segments& segments, const Task& task);

  CandidateFinder::Query query_for(const DecodeOptions& options) const;
  bool is_full(const DecodeOptions& options) const;
  bool graph_keeps(const Candidate& candidate, const Box& box);
  void suppress(const kernels::Frame& frame, std::span<const Candidate> candidates,
                const DecodeOptions& options, Results& results);
  void add_details(const kernels::Frame& frame, Results& results);
  void make_masks(const kernels::Frame& frame, std::size_t first, std::size_t count,
                  Results& results);
  Box box_from(const float* numbers) const;

  /// Fills `values` with the columns of one of the routines, candidate by candidate.
  void compute(const kernels::Frame& frame, Routine Part::* routine,
               std::span<const Candidate> candidates, std::vector<float>& values);

  CandidateFinder finder_;
  std::vector<Part> parts_;
  BoxFormat box_format_;
  BoxUnits box_units_;
  bool nms_;
  std::optional<GraphNms> graph_nms_;
  bool oriented_;
  int keypoint_size_;
  int keypoint_columns_;
  BoxUnits keypoint_units_;
  KeypointFormat keypoint_format_;
  std::optional<MaskMaker> masks_;

  FrameMapping mapping_;
  Suppressor suppressor_;
  Suppressor graph_suppressor_;
  std::vector<std::int32_t> graph_kept_;  // The class of each box that the graph's NMS has kept.
  std::vector<Candidate> kept_;
  std::vector<float> box_values_;
  std::vector<float> detail_values_;
};

}  // namespace amble::host

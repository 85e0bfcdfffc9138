#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "host/bound/gate.h"
#include "host/decode/candidate.h"
#include "host/decode/scorer.h"

namespace amble::host {

/// Finds the candidates of a frame, and hands them out from the best score down.
///
/// With `multi_label`, 8,400 rows of 1,203 classes can give ten million candidates, of which NMS
/// usually needs the first few hundred. So they come in batches of bounded size. Each batch takes
/// one more pass over the rows that the gates let through, and is made only if it is asked for.
class CandidateFinder {
 public:
  struct Query {
    float threshold = 0;
    bool every_class = false;  ///< If false, only the best class of each row is a candidate.
    int max_detections = 0;    ///< Only sets the size of the batches.
    /// If set, candidates that these options do not want are left out. It must outlive the batches.
    const DecodeOptions* filter = nullptr;
  };

  /// `selection` is what the graph's TopK nodes keep. It applies before the query's filter.
  CandidateFinder(std::span<const std::shared_ptr<const BoundSegment>> segments,
                  const Selection& selection);

  /// Runs the gates on a new frame.
  void start(const kernels::Frame& frame, const Query& query);

  /// The next batch, or an empty one when there are no more. It stays valid until the next call.
  std::span<const Candidate> next_batch(const kernels::Frame& frame);

  /// How many rows of the last frame the gates let through.
  std::size_t survivors() const { return survivors_; }

  /// A line for each gate, on what it scans.
  std::vector<std::string> explain_gates(float threshold) const;
  std::string explain_scores() const;
  const Selection& selection() const { return selection_; }

 private:
  struct Part {
    Gate gate;
    Scorer scorer;
    std::vector<std::int32_t> rows;  // Those that are still in the running, rising.
  };

  bool is_crowded() const;
  void keep_selected_rows(const kernels::Frame& frame);
  void collect_all(const kernels::Frame& frame);
  void collect_best(const kernels::Frame& frame, std::size_t count, const DecodeOptions* filter);
  Candidate keep_best(std::size_t count);

  std::vector<Part> parts_;
  Selection selection_;
  CandidateSorter sorter_;
  Query query_;
  std::size_t survivors_ = 0;
  std::size_t batch_size_ = 0;
  bool finished_ = true;
  std::optional<Candidate> last_given_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> spare_;
};

}  // namespace amble::host

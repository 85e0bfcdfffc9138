#pragma once

#include <span>
#include <vector>

#include "amble/decoder.h"
#include "host/decode/frame_mapping.h"
#include "host/decode/label_map.h"

namespace amble::host {

/// Makes a mask of each plane of a segmentation whose planes do not compete: the pixels at which
/// the resized plane is above its class's threshold.
class PlaneMasker {
 public:
  /// `size` is that of a plane. `sigmoids` says how many sigmoids would turn its values into
  /// probabilities. They are never computed, as the thresholds can be turned into logits instead.
  PlaneMasker(int planes, Size size, int sigmoids);

  /// Fills the masks and the class map of `results`, whose size must be set. `values` holds the
  /// planes one after another. There is a tap for each column and each row of the frame, and `seen`
  /// is the window of the frame that the network saw.
  void run(std::span<const float> values, std::span<const Tap> columns, std::span<const Tap> rows,
           const Mask& seen, const DecodeOptions& options, Results& results);

 private:
  float limit_for(float conf) const;

  int planes_;
  Size size_;
  int sigmoids_;
  std::vector<bool> row_passes_;  // For each row of one plane, whether any of its values does.
  std::vector<float> best_;  // For each pixel of the window, the highest value that has passed.
  std::vector<float> upper_;
  std::vector<float> lower_;
};

}  // namespace amble::host

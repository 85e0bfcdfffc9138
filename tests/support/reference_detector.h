#pragma once

#include <vector>

#include "amble/decoder.h"

namespace amble::test {

/// One row of a dense head.
struct DenseRow {
  Box box;
  std::vector<double> scores;
  double objectness = 1;
  std::vector<float> extras;  ///< Keypoints or mask coefficients.
};

struct ReferenceDetection {
  DenseRow row;
  double score = 0;
  int label = 0;
};

struct Reference {
  std::vector<ReferenceDetection> detections;
  /// A decision lay within tolerance of the threshold, the IoU limit or a tie.
  bool borderline = false;
};

/// The contract's rules for detection, written plainly in float64.
Reference detect_densely(const std::vector<DenseRow>& rows, const DecodeOptions& options,
                         bool nms = true);

/// Checks scores, classes, boxes and keypoints, in order, within the contract's tolerances.
void expect_detections(const Results& results, const Reference& reference);

}  // namespace amble::test

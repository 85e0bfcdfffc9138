#pragma once

#include "amble/results.h"

namespace amble::verifier {

/// How many of the things compared differ.
struct Tally {
  double differing = 0;
  double total = 0;

  double share() const { return total > 0 ? differing / total : 0; }
};

/// How far two decoders' values may lie apart. The defaults are what a fused decoder keeps to.
struct Slack {
  float score = 1e-5f;
  float confidence = 1e-4f;
  float pixel = 0.02f;
};

/// For two decoders of the same buffers at threshold `conf`: results that are not in both.
void count_differences(const Results& a, const Results& b, float conf, Slack slack, Tally& tally);

/// The threshold at which to decode for count_losses.
inline constexpr float loss_conf = 0.15f;

/// For a float and a quantized model: sure detections of either that the other lacks, or best
/// classes that fell out of the other's first three.
void count_losses(const Results& exact, const Results& rounded, Tally& tally);

/// Pixels whose class differs. If `scores` has a score for each class and pixel of the maps, two
/// classes within `tie` of each other count as the same.
void count_changed_pixels(const Results& a, const Results& b, const Tensor* scores, float tie,
                          Tally& tally);

}  // namespace amble::verifier

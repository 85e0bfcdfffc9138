#pragma once

#include "amble/results.h"

namespace amble {

/// How many of the things compared differ.
struct Tally {
  double differing = 0;
  double total = 0;

  double share() const { return total > 0 ? differing / total : 0; }
};

/// For two decoders of the same buffers at threshold `conf`: results that are not in both, within
/// the tolerances that a fused decoder keeps.
void count_differences(const Results& a, const Results& b, float conf, Tally& tally);

/// The threshold at which to decode for count_losses.
inline constexpr float loss_conf = 0.15f;

/// For a float and a quantized model: sure detections of either that the other lacks, best classes
/// that fell out of the other's first three, or pixels that changed class.
void count_losses(const Results& exact, const Results& rounded, Tally& tally);

}  // namespace amble

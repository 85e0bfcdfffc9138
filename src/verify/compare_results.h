#pragma once

#include "amble/results.h"
#include "compile/check/lost_results.h"

namespace amble::verifier {

using compiler::Tally;

/// How far two decoders' values may lie apart. The defaults are what a fused decoder keeps to.
struct Slack {
  float score = 1e-5f;
  float confidence = 1e-4f;
  float pixel = 0.02f;
};

/// For two decoders of the same buffers at threshold `conf`: results that are not in both.
void count_differences(const Results& a, const Results& b, float conf, Slack slack, Tally& tally);

/// Pixels whose class differs. If `scores` has a score for each class and pixel of the maps, two
/// classes within `tie` of each other count as the same.
void count_changed_pixels(const Results& a, const Results& b, const Tensor* scores, float tie,
                          Tally& tally);

}  // namespace amble::verifier

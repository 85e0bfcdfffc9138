#pragma once

#include "amble/samples.h"

namespace amble::compiler {

/// The user's samples, by what they are used for.
struct SampleSplit {
  Samples calibration;
  Samples check;
  bool held_out = false;  ///< If false, there are too few, and both are all of them.
};

/// Holds out a quarter of the samples, and at most 16, if there are at least 16.
SampleSplit split_samples(const Samples& samples);

}  // namespace amble::compiler

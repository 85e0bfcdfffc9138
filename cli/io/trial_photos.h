#pragma once

#include <vector>

#include "amble/samples.h"
#include "cli/io/frames.h"

namespace amble::cli {

/// The photos among `inputs`, and a few early frames of each video. One that cannot be read gives
/// an empty sample, and is left for the run to report. A pipe is left out, as it can be read only
/// once.
Samples trial_photos(const std::vector<Input>& inputs);

}  // namespace amble::cli

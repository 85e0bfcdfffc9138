#pragma once

#include <vector>

#include "amble/samples.h"
#include "cli/io/inputs.h"

namespace amble::cli {

/// The photos among `inputs`, and a few early frames of each video. One that cannot be read gives
/// an empty sample, and is left for the run to report. Streams are left out; with no other input,
/// the model faces its trial on its first frames.
Samples trial_photos(const std::vector<Input>& inputs);

}  // namespace amble::cli

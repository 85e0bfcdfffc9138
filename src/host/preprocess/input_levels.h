#pragma once

#include "amble/preprocessor.h"

namespace amble::host {

/// The settings that suit an input whose codes are 0 to 255, one for each pixel level: uint8 with
/// no scale, say. Where such codes cannot hold the normalised values, the device normalises for
/// itself, so it gets the pixels as they are. Any other checked input leaves `settings` unchanged.
///
/// Throws if the input has codes with no scale that can hold neither the values nor the pixels.
Preprocessing suited_to_input(Preprocessing settings, const TensorSpec& input);

}  // namespace amble::host

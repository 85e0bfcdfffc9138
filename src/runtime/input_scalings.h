#pragma once

#include <vector>

#include "amble/preprocessor.h"

// A vendor's compiler may move some or all of the normalisation, or a swap of red and blue, into
// the device. The host must then leave that out.
namespace amble::runtime {

/// The settings that a device with this checked input may want, starting with the model's `own`.
/// The others scale pixels to 0 to 255, 0 to 1 or -1 to 1, where the input can hold that.
std::vector<Preprocessing> input_scalings(const Preprocessing& own, const TensorSpec& input);

/// `current` with the changes that a device was found to need: those that lead from `own` to
/// `scaled`, and the other colour order if `swapped`. A user may have made `current` differ from
/// `own`, and may already have stated the same changes.
Preprocessing corrected(Preprocessing current, const Preprocessing& own,
                        const Preprocessing& scaled, bool swapped);

}  // namespace amble::runtime

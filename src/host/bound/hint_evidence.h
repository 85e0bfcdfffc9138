#pragma once

#include <optional>

#include "amble/tensor.h"
#include "host/bound/gate_hint.h"

// What one call of a device shows about whether one of its outputs bounds the channels of another.
namespace amble::host {

/// A device's output, under its logical shape, with the buffer that one call has filled.
struct SeenOutput {
  TensorSpec spec;
  Bytes buffer;
};

/// Whether `bound` is, at some pixel, lower than the hint and the device's rounding allow. It has
/// the shape of `scores` with one channel, and the channels are axis 1.
AMBLE_INTERNAL bool contradicts(const GateHint& hint, const SeenOutput& scores,
                                const SeenOutput& bound);

/// The hint that the values establish, if any. `bound` must be the sum or the maximum of the
/// channels, or of their sigmoids, at every pixel, apart from rounding and a clip at its top. And
/// each channel must be seen to count, since a sum of only some classes looks the same on a photo
/// that lacks the others. The hint's limit is the highest level that was seen to get through.
AMBLE_INTERNAL std::optional<GateHint> established_hint(const SeenOutput& scores,
                                                        const SeenOutput& bound);

}  // namespace amble::host

#pragma once

#include <memory>
#include <span>

#include "host/bound/bind.h"

// Lets a gate scan the output that a GateHint names, in place of the scores that it bounds.
namespace amble::host {

/// The first of `hints` that is about `input` and can be trusted with the caller's `tensors`, or
/// null. Its output is found by name alone, as another of that shape might bound nothing.
std::shared_ptr<const BoundHint> bind_hint(const TensorSpec& input, std::span<const GateHint> hints,
                                           const std::vector<TensorSpec>& tensors);

/// Whether the hint's output holds the very code of the highest element.
bool is_exact(const GateHint& hint, const BoundLoad& element, const BoundLoad& bound);

/// Turns a ceiling by the key of `element` into a ceiling by the key of `bound`, which is the
/// hint's output at the same pixel.
///
/// Unless the hint is exact, this allows for the device's rounding. The element may have been
/// rounded up by one of its steps after the device used it, and the bound rounded down by two of
/// its own. A code at the end of its range stands for any value beyond it.
ByteTable hinted_ceiling(const ByteTable& ceiling, const GateHint& hint, const BoundLoad& element,
                         const BoundLoad& bound);

}  // namespace amble::host

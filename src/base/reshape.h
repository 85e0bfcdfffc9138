#pragma once

#include <optional>

#include "amble/tensor.h"

namespace amble {

/// The same bytes under a shape that differs only in axes of size 1. Nothing for any other shape.
AMBLE_INTERNAL std::optional<TensorSpec> with_unit_axes(const TensorSpec& spec, const Shape& shape);

/// A channels-last tensor of three or more axes, with its channels as logical axis 1.
AMBLE_INTERNAL TensorSpec channels_first(const TensorSpec& spec);

/// The inverse of channels_first.
AMBLE_INTERNAL TensorSpec channels_last(const TensorSpec& spec);

}  // namespace amble

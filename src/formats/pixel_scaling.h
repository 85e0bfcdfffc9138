#pragma once

#include <array>
#include <optional>

#include "amble/preprocessor.h"
#include "plan/plan.h"

// A vendor's build does not state the mean and std of its model. It does state the range of its
// input, which was measured on photos, and each usual scaling of pixels has a range of its own.
namespace amble::formats {

/// The lowest value and the highest.
using ValueRange = std::array<float, 2>;

/// The values that photos give under these settings, after any preamble that is folded into them.
AMBLE_INTERNAL ValueRange range_of_photos(const Preprocessing& settings);

/// Gives the plan's preprocessing the usual mean and std under which photos span `range`. If there
/// are none, it sets Plan::unexplained_input_range. A plan that reads no photos stays as it is.
AMBLE_INTERNAL void scale_pixels_to_range(plan::Plan& plan, ValueRange range);

/// The same for the range that the codes of `input` span. An input that is not quantized shows
/// nothing, and leaves the plan as it is.
AMBLE_INTERNAL void scale_pixels_to_codes(plan::Plan& plan, const TensorSpec& input);

/// Call this with Plan::unexplained_input_range before a photo is preprocessed. If there is such a
/// range, it throws an Error that asks for the mean and std.
AMBLE_INTERNAL void require_known_scaling(const std::optional<ValueRange>& unexplained_range);

}  // namespace amble::formats

#pragma once

#include <array>
#include <functional>
#include <limits>
#include <optional>

#include "amble/preprocessor.h"
#include "plan/plan.h"

// A vendor's build does not state the mean and std of its model. It does state the range of its
// input, which was measured on photos, and each usual scaling of pixels has a range of its own.
namespace amble::formats {

/// The lowest value and the highest.
using ValueRange = std::array<float, 2>;

/// The range of an input of which nothing is known.
inline constexpr ValueRange any_range = {std::numeric_limits<float>::lowest(),
                                         std::numeric_limits<float>::max()};

/// The values that photos give under these settings, after any preamble that is folded into them.
AMBLE_INTERNAL ValueRange range_of_photos(const Preprocessing& settings);

/// Gives the values that reach the device under some settings.
using PhotoRange = std::function<ValueRange(const Preprocessing&)>;

/// Gives the plan's preprocessing the usual mean and std under which photos span `range`. Unless
/// exactly one fits, it sets Plan::unexplained_input_range. A plan that reads no photos is skipped.
AMBLE_INTERNAL void scale_pixels_to_range(plan::Plan& plan, ValueRange range,
                                          const PhotoRange& range_under = range_of_photos);

/// The same for the range that the codes of `input` span. Floats show no range. Integers with no
/// scale leave the plan as it is.
AMBLE_INTERNAL void scale_pixels_to_codes(plan::Plan& plan, const TensorSpec& input,
                                          const PhotoRange& range_under = range_of_photos);

/// Call this with Plan::unexplained_input_range before a photo is preprocessed. If there is such a
/// range, it throws an Error that asks for the mean and std.
AMBLE_INTERNAL void require_known_scaling(const std::optional<ValueRange>& unexplained_range);

}  // namespace amble::formats

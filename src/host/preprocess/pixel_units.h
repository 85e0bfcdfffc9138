#pragma once

#include <array>

#include "amble/export.h"

namespace amble::host {

/// Checks a mean and a std that a user gives. They apply to pixels of 0 to 255, so fractions such
/// as torchvision's 0.485 and 0.229 are a slip, and the Error shows the right numbers.
///
/// Do not call it for a stored package's settings, which must open as they were written.
AMBLE_INTERNAL void require_pixel_units(const std::array<float, 3>& mean,
                                        const std::array<float, 3>& std);

}  // namespace amble::host

#pragma once

#include <compare>
#include <limits>

#include "kernels/instruction_set.h"

namespace amble::host {

/// Every value is between `lowest` and `highest`, or is NaN where that is allowed.
struct Bounds {
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
  bool may_be_nan = true;

  /// The tightest bounds on one number.
  AMBLE_INTERNAL static Bounds of(float number);
  auto operator<=>(const Bounds&) const = default;
};

/// The narrowest bounds that hold both.
AMBLE_INTERNAL Bounds hull(const Bounds& a, const Bounds& b);

/// Bounds on the result of `op`, given bounds on its operands: `add` of [0, 1] and [2, 3] lies in
/// [2, 4]. They allow for the rounding errors of the kernels on every instruction set. Where it
/// cannot tell, it answers that anything is possible.
AMBLE_INTERNAL Bounds bounds_of(kernels::Op op, const Bounds& a, const Bounds& b = {},
                                const Bounds& c = {});

}  // namespace amble::host

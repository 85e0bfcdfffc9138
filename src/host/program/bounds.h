#pragma once

#include <compare>
#include <limits>

#include "kernels/instruction_set.h"

namespace amble {

/// Every value is between `lowest` and `highest`, or is NaN where that is allowed.
struct Bounds {
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
  bool may_be_nan = true;

  /// The tightest bounds on one number.
  AMBLE_INTERNAL static Bounds of(float number);
  auto operator<=>(const Bounds&) const = default;
};

AMBLE_INTERNAL Bounds hull(const Bounds& a, const Bounds& b);

/// Bounds on what the interpreter computes, on any instruction set, from operands within theirs.
/// Where it cannot tell, it answers that anything is possible.
AMBLE_INTERNAL Bounds bounds_of(Op op, const Bounds& a, const Bounds& b = {}, const Bounds& c = {});

}  // namespace amble

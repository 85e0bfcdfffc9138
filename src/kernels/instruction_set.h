#pragma once

#include <cstdint>

#include "amble/export.h"

namespace amble::kernels {

/// The closed set of operations of a row program. All values are float32, and a truth value is 0
/// or 1. Stored programs hold these numbers, so a new operation goes at the end of the list.
enum class Op : std::uint8_t {
  // Leaves
  constant,
  table,    ///< A constant that differs by row.
  load,     ///< An element of an input tensor.
  reduced,  ///< A reduction that all rows share, computed once for the frame.
  // One operand
  neg,
  abs,
  floor,
  ceil,
  round,  ///< Ties to even.
  trunc,
  sqrt,
  exp,
  log,
  sigmoid,
  tanh,
  erf,
  sin,
  cos,
  asin,
  acos,
  atan,
  to_float16,
  /// Its operand, which is what a softmax subtracts so that exp cannot overflow. As the shift
  /// cancels, binding may put 0 in its place where the inputs' range makes that safe.
  softmax_shift,
  // Two operands
  add,
  sub,
  mul,
  div,
  min,  ///< NaN if either operand is.
  max,
  pow,
  fmod,
  less,
  less_equal,
  equal,
  // Three operands
  mul_add,  ///< a * b + c, rounded twice.
  select,   ///< a != 0 ? b : c
  count,
};

AMBLE_INTERNAL int operand_count(Op op);

/// The meaning of each operation that is not a leaf. The SIMD forms follow it: exactly, or for
/// exp, log, sigmoid and tanh to a few units in the last place.
AMBLE_INTERNAL float evaluate(Op op, float a, float b = 0, float c = 0);

}  // namespace amble::kernels

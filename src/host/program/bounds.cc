#include "host/program/bounds.h"

#include <algorithm>
#include <cmath>

namespace amble::host {
namespace {

using kernels::Op;

constexpr float infinity = std::numeric_limits<float>::infinity();

bool holds_zero(const Bounds& a) {
  return a.lowest <= 0 && a.highest >= 0;
}

bool holds_infinity(const Bounds& a) {
  return a.lowest == -infinity || a.highest == infinity;
}

// For an operation that is rounded correctly and never falls.
Bounds rising(Op op, const Bounds& a) {
  return {kernels::evaluate(op, a.lowest), kernels::evaluate(op, a.highest), a.may_be_nan};
}

// Makes room for the error of a function that is approximated, within its true range.
Bounds widened(const Bounds& a, float lowest = -infinity, float highest = infinity) {
  const auto above = [](float x) {
    const float finite = std::max(x, std::numeric_limits<float>::lowest());
    return finite + std::abs(finite) * 1e-5f + 1e-37f;
  };
  return {std::max(-above(-a.lowest), lowest), std::min(above(a.highest), highest), a.may_be_nan};
}

// For a function that is NaN below zero.
Bounds not_negative(const Bounds& a) {
  return {std::max(a.lowest, 0.0f), std::max(a.highest, 0.0f), a.may_be_nan || a.lowest < 0};
}

Bounds magnitude(const Bounds& a) {
  const float low = std::abs(a.lowest);
  const float high = std::abs(a.highest);
  return {holds_zero(a) ? 0 : std::min(low, high), std::max(low, high), a.may_be_nan};
}

// For an operation that is monotone in each operand, so that the corners hold its extremes.
Bounds corners(Op op, const Bounds& a, const Bounds& b, bool may_be_nan) {
  Bounds result = {infinity, -infinity, may_be_nan || a.may_be_nan || b.may_be_nan};
  for (const float x : {a.lowest, a.highest}) {
    for (const float y : {b.lowest, b.highest}) {
      const float corner = kernels::evaluate(op, x, y);
      // 0 * infinity is NaN. Operands near that corner give 0, so count it as 0. Any infinite
      // results come from the other corners.
      const bool is_zero = op == Op::mul && std::isnan(corner);
      if (std::isnan(corner) && !is_zero) return {};
      result = hull(result, Bounds::of(is_zero ? 0 : corner));
    }
  }
  return result;
}

Bounds product(const Bounds& a, const Bounds& b) {
  return corners(Op::mul, a, b, holds_infinity(a) || holds_infinity(b));
}

Bounds power(const Bounds& a, const Bounds& b) {
  const bool plain = b.lowest == b.highest && b.lowest > 0 && !b.may_be_nan;
  if (!plain || a.lowest < 0) return {};
  return widened({std::pow(a.lowest, b.lowest), std::pow(a.highest, b.lowest), a.may_be_nan});
}

Bounds truth(bool may_fail, bool may_hold) {
  return {may_fail ? 0.0f : 1.0f, may_hold ? 1.0f : 0.0f, false};
}

Bounds comparison(Op op, const Bounds& a, const Bounds& b) {
  if (op == Op::equal) return truth(true, a.lowest <= b.highest && b.lowest <= a.highest);
  const bool may_fail =
      a.may_be_nan || b.may_be_nan || kernels::evaluate(op, a.highest, b.lowest) == 0;
  return truth(may_fail, kernels::evaluate(op, a.lowest, b.highest) != 0);
}

Bounds choice(const Bounds& condition, const Bounds& a, const Bounds& b) {
  if (!holds_zero(condition)) return a;
  if (condition == Bounds::of(0)) return b;
  return hull(a, b);
}

}  // namespace

Bounds Bounds::of(float number) {
  if (std::isnan(number)) return {-infinity, -infinity, true};
  return {number, number, false};
}

Bounds hull(const Bounds& a, const Bounds& b) {
  return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest),
          a.may_be_nan || b.may_be_nan};
}

Bounds bounds_of(Op op, const Bounds& a, const Bounds& b, const Bounds& c) {
  switch (op) {
    case Op::neg:
      return {-a.highest, -a.lowest, a.may_be_nan};
    case Op::abs:
      return magnitude(a);
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
    case Op::to_float16:
    case Op::softmax_shift:
      return rising(op, a);
    case Op::sqrt:
      return rising(op, not_negative(a));
    case Op::log:
      return widened(rising(op, not_negative(a)));
    case Op::exp:
      return widened(rising(op, a), 0);
    case Op::sigmoid:
      return widened(rising(op, a), 0, 1);
    case Op::tanh:
    case Op::erf:
    case Op::atan:
      return widened(rising(op, a));
    case Op::sin:
    case Op::cos:
      return {-1, 1, true};
    case Op::add:
    case Op::sub:
    case Op::min:
    case Op::max:
      return corners(op, a, b, false);
    case Op::mul:
      return product(a, b);
    case Op::div:
      return holds_zero(b) ? Bounds{} : corners(op, a, b, false);
    case Op::pow:
      return power(a, b);
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return comparison(op, a, b);
    case Op::mul_add:
      return corners(Op::add, product(a, b), c, false);
    case Op::select:
      return choice(a, b, c);
    default:
      return {};
  }
}

}  // namespace amble::host

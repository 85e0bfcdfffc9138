#include "kernels/fold.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fold.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 8> df;
constexpr std::size_t width = hn::MaxLanes(df);

float sum_of(std::span<const float> terms) {
  // Each lane adds so few terms in float32 before the total is kept in float64.
  constexpr std::size_t block = 8 * width;
  double total = 0;
  for (; terms.size() >= block; terms = terms.subspan(block)) {
    auto sums = hn::Zero(df);
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < block; i += width) sums = hn::Add(sums, hn::LoadU(df, &terms[i]));
    total += hn::ReduceSum(df, sums);
  }
  for (const float term : terms) total += term;
  return static_cast<float>(total);
}

// The highest of sign * term, times the sign. There is at least a vector of terms.
float extreme_of(std::span<const float> terms, float sign) {
  auto highest = hn::Set(df, -INFINITY);
  auto any_nan = hn::MaskFalse(df);
  for (std::size_t i = 0; i < terms.size(); i += width) {
    const auto own = hn::LoadU(df, &terms[std::min(i, terms.size() - width)]);
    any_nan = hn::Or(any_nan, hn::IsNaN(own));
    highest = hn::Max(highest, hn::Mul(own, hn::Set(df, sign)));
  }
  return hn::AllFalse(df, any_nan) ? sign * hn::ReduceMax(df, highest) : NAN;
}

}  // namespace

float fold(Op op, std::span<const float> terms) {
  if (op == Op::add) return sum_of(terms);
  if ((op == Op::max || op == Op::min) && terms.size() >= width) {
    return extreme_of(terms, op == Op::max ? 1.0f : -1.0f);
  }
  float result = terms[0];
  for (const float term : terms.subspan(1)) result = evaluate(op, result, term);
  return result;
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(fold);

float fold(Op op, std::span<const float> terms) {
  return HWY_DYNAMIC_DISPATCH(fold)(op, terms);
}

}  // namespace amble::kernels
#endif

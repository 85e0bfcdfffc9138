#include "kernels/exponentials.h"

#include <algorithm>

#include "kernels/lanes.h"
#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/exponentials.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// exp(x) = 2^n * fraction.
template <typename D>
struct SplitPower {
  hn::Vec<hn::RebindToUnsigned<D>> biased;  // Its low nine bits are n plus a bias.
  hn::Vec<D> fraction;
};

// The fraction is exp(r), with |r| <= ln(2) / 2. Its series is summed in pairs of terms, as the
// length of the chain of operations limits the speed more than their number does.
template <typename D>
HWY_INLINE SplitPower<D> split_power(D d, hn::Vec<D> x, float lowest, float bias) {
  x = hn::Min(hn::Max(x, hn::Set(d, lowest)), hn::Set(d, 89.0f));
  const auto shifter = hn::Set(d, 0x1.8p23f + bias);
  const auto shifted = hn::MulAdd(x, hn::Set(d, 1.44269504f), shifter);
  const auto n = hn::Sub(shifted, shifter);
  auto r = hn::NegMulAdd(n, hn::Set(d, 0.693359375f), x);
  r = hn::MulAdd(n, hn::Set(d, 2.12194440e-4f), r);
  const auto square = hn::Mul(r, r);
  const auto pair = [&](float even, float odd)
                        HWY_ATTR { return hn::MulAdd(r, hn::Set(d, odd), hn::Set(d, even)); };
  auto sum = hn::MulAdd(pair(1.0f / 720, 1.0f / 5040), square, pair(1.0f / 24, 1.0f / 120));
  sum = hn::MulAdd(sum, square, pair(0.5f, 1.0f / 6));
  return {hn::BitCast(hn::RebindToUnsigned<D>(), shifted),
          hn::Add(hn::MulAdd(sum, square, r), hn::Set(d, 1.0f))};
}

struct Exponential {
  // The power is applied in two halves, so that results run into infinity and through the
  // subnormals as they should.
  template <typename D>
  static HWY_INLINE hn::Vec<D> of(D d, hn::Vec<D> x) {
    const SplitPower<D> split = split_power(d, x, -105, 2 * 127);
    const auto half = hn::ShiftRight<1>(split.biased);
    const auto partly = hn::Mul(split.fraction, hn::BitCast(d, hn::ShiftLeft<23>(half)));
    return hn::Mul(partly, hn::BitCast(d, hn::ShiftLeft<23>(hn::Sub(split.biased, half))));
  }
};

struct Sigmoid {
  // One power will do here. It overflows only where the result would be subnormal, which becomes 0.
  template <typename D>
  static HWY_INLINE hn::Vec<D> of(D d, hn::Vec<D> x) {
    const auto one = hn::Set(d, 1.0f);
    const SplitPower<D> split = split_power(d, hn::Neg(x), -30, 127);
    const auto power = hn::BitCast(d, hn::ShiftLeft<23>(split.biased));
    return hn::Div(one, hn::MulAdd(split.fraction, power, one));
  }
};

// A whole group is computed before it is stored, so that an in-order core can overlap its vectors.
// Returns how many floats it has done.
template <typename Function, typename D>
HWY_INLINE int each_group(D d, const float* in, int count, float* out) {
  constexpr int width = hn::MaxLanes(D());
  constexpr int vectors = std::max(lane_group / width, 1);
  int done = 0;
  for (; done + vectors * width <= count; done += vectors * width) {
    hn::Vec<D> results[vectors];
    HWY_UNROLL(2)
    for (int i = 0; i < vectors; ++i) {
      const auto x = hn::LoadU(d, in + (done + i * width));
      results[i] = hn::IfThenElse(hn::Eq(x, x), Function::of(d, x), x);
    }
    HWY_UNROLL(2)
    for (int i = 0; i < vectors; ++i) hn::StoreU(results[i], d, out + (done + i * width));
  }
  return done;
}

template <typename Function>
HWY_INLINE void each_float(const float* in, int count, float* out) {
  constexpr hn::CappedTag<float, 2 * lane_group> widest;
  const int done = each_group<Function>(widest, in, count, out);
  if constexpr (hn::MaxLanes(widest) > lane_group) {
    each_group<Function>(hn::CappedTag<float, lane_group>(), in + done, count - done, out + done);
  }
}

}  // namespace

void exponentials(const float* in, int count, float* out) {
  each_float<Exponential>(in, count, out);
}

void sigmoids(const float* in, int count, float* out) {
  each_float<Sigmoid>(in, count, out);
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(exponentials);
HWY_EXPORT(sigmoids);

void exponentials(const float* in, int count, float* out) {
  HWY_DYNAMIC_DISPATCH(exponentials)(in, count, out);
}

void sigmoids(const float* in, int count, float* out) {
  HWY_DYNAMIC_DISPATCH(sigmoids)(in, count, out);
}

}  // namespace amble::kernels
#endif

#include "kernels/quantize.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The vectors that handle codes of type T. Only doubles hold every int32, so it gets half as many
// lanes.
template <typename T>
struct Tags {
  using Wide = hn::ScalableTag<std::conditional_t<hwy::IsSame<T, std::int32_t>(), double, float>>;
  using Floats = hn::Rebind<float, Wide>;
  using Ints = hn::Rebind<std::int32_t, Wide>;
  using Codes = hn::Rebind<T, Wide>;
};

template <typename D>
HWY_INLINE hn::Vec<D> load(D d, const std::byte* bytes) {
  const hn::Repartition<std::uint8_t, D> raw;
  return hn::BitCast(d, hn::LoadU(raw, reinterpret_cast<const std::uint8_t*>(bytes)));
}

template <typename V>
HWY_INLINE void store(V vector, std::byte* bytes) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> raw;
  hn::StoreU(hn::BitCast(raw, vector), raw, reinterpret_cast<std::uint8_t*>(bytes));
}

template <typename T>
struct Dequantize : Tags<T> {
  using From = typename Tags<T>::Codes;
  using To = typename Tags<T>::Floats;

  static HWY_INLINE hn::Vec<To> apply(hn::Vec<From> code, hn::Vec<To> scale,
                                      hn::Vec<typename Tags<T>::Ints> zero) {
    const To d;
    if constexpr (hwy::IsSame<T, std::int32_t>()) {
      const typename Tags<T>::Wide wide;
      const auto exact = hn::Sub(hn::PromoteTo(wide, code), hn::PromoteTo(wide, zero));
      return hn::Mul(hn::DemoteTo(d, exact), scale);
    } else if constexpr (hwy::IsSame<T, float>()) {
      return hn::Mul(hn::Sub(code, hn::ConvertTo(d, zero)), scale);
    } else if constexpr (std::is_integral_v<T>) {
      const auto real = hn::ConvertTo(d, hn::PromoteTo(typename Tags<T>::Ints(), code));
      return Dequantize<float>::apply(real, scale, zero);
    } else {
      return Dequantize<float>::apply(widen(code), scale, zero);
    }
  }

  // Without hardware support, Highway reads an infinite or NaN float16 as a finite number.
  static HWY_INLINE hn::Vec<To> widen(hn::Vec<From> code) {
    const To d;
    const auto real = hn::PromoteTo(d, code);
    if constexpr (hwy::IsSame<T, hwy::bfloat16_t>()) return real;
    const auto special = hn::Ge(hn::Abs(real), hn::Set(d, 65536.0f));
    return hn::IfThenElse(special, hn::Or(real, hn::Inf(d)), real);
  }
};

template <typename T>
struct Quantize : Tags<T> {
  using From = typename Tags<T>::Floats;
  using To = typename Tags<T>::Codes;

  static HWY_INLINE hn::Vec<To> apply(hn::Vec<From> value, hn::Vec<From> scale,
                                      hn::Vec<typename Tags<T>::Ints> zero) {
    const From d;
    const auto quotient = hn::Div(value, scale);
    if constexpr (std::is_integral_v<T>) {
      const auto steps = hn::Round(hn::IfThenZeroElse(hn::IsNaN(quotient), quotient));
      const typename Tags<T>::Wide wide;
      const auto lowest = hn::Set(wide, hwy::LimitsMin<T>());
      const auto highest = hn::Set(wide, hwy::LimitsMax<T>());
      if constexpr (hwy::IsSame<T, std::int32_t>()) {
        const auto code = hn::Add(hn::PromoteTo(wide, steps), hn::PromoteTo(wide, zero));
        return hn::DemoteTo(To(), hn::Clamp(code, lowest, highest));
      } else {
        const auto code = hn::Clamp(hn::Add(steps, hn::ConvertTo(d, zero)), lowest, highest);
        return hn::DemoteTo(To(), hn::ConvertInRangeTo(typename Tags<T>::Ints(), code));
      }
    } else {
      // Subtracting the negated zero point keeps the sign of a negative zero.
      const auto code = hn::Sub(quotient, hn::Sub(hn::Zero(d), hn::ConvertTo(d, zero)));
      if constexpr (hwy::IsSame<T, float>()) {
        return code;
      } else {
        return hn::DemoteTo(To(), code);
      }
    }
  }
};

template <typename Op>
void map_run(const std::byte* in, std::int64_t count, const RunScale& scale, std::byte* out) {
  const typename Op::From from;
  const typename Op::Floats floats;
  const typename Op::Ints ints;
  constexpr std::int64_t lanes = hn::MaxLanes(from);
  constexpr std::int64_t in_size = sizeof(hn::TFromD<typename Op::From>);
  constexpr std::int64_t out_size = sizeof(hn::TFromD<typename Op::To>);
  auto scales = hn::Set(floats, *scale.scales);
  auto zeros = hn::Set(ints, *scale.zero_points);
  std::int64_t i = 0;
  for (; scale.varies && i + lanes <= count; i += lanes) {
    scales = hn::LoadU(floats, scale.scales + i);
    zeros = hn::LoadU(ints, scale.zero_points + i);
    store(Op::apply(load(from, in + i * in_size), scales, zeros), out + i * out_size);
  }
  // All loads come before the stores, so that an in-order core can overlap the four conversions.
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    hn::Vec<typename Op::To> results[4];
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) {
      results[k] = Op::apply(load(from, in + (i + k * lanes) * in_size), scales, zeros);
    }
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) store(results[k], out + (i + k * lanes) * out_size);
  }
  for (; i + lanes <= count; i += lanes) {
    store(Op::apply(load(from, in + i * in_size), scales, zeros), out + i * out_size);
  }
  const std::int64_t rest = count - i;
  if (rest <= 0) return;
  if (scale.varies) {
    scales = hn::LoadNOr(scales, floats, scale.scales + i, rest);
    zeros = hn::LoadN(ints, scale.zero_points + i, rest);
  }
  std::byte last[lanes * 4] = {};
  std::memcpy(last, in + i * in_size, rest * in_size);
  store(Op::apply(load(from, last), scales, zeros), last);
  std::memcpy(out + i * out_size, last, rest * out_size);
}

template <template <typename> typename Op>
void map_typed(ElementType type, const std::byte* in, std::int64_t count, const RunScale& scale,
               std::byte* out) {
  // In the order of ElementType.
  static constexpr decltype(&map_run<Op<float>>) runs[] = {
      map_run<Op<std::int8_t>>,     map_run<Op<std::uint8_t>>, map_run<Op<std::int16_t>>,
      map_run<Op<std::uint16_t>>,   map_run<Op<std::int32_t>>, map_run<Op<hwy::float16_t>>,
      map_run<Op<hwy::bfloat16_t>>, map_run<Op<float>>};
  runs[static_cast<int>(type)](in, count, scale, out);
}

void dequantize_run(ElementType type, const std::byte* codes, std::int64_t count,
                    const RunScale& scale, std::byte* values) {
  map_typed<Dequantize>(type, codes, count, scale, values);
}

void quantize_run(ElementType type, const std::byte* values, std::int64_t count,
                  const RunScale& scale, std::byte* codes) {
  map_typed<Quantize>(type, values, count, scale, codes);
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(dequantize_run);
HWY_EXPORT(quantize_run);

void dequantize_run(ElementType type, const std::byte* codes, std::int64_t count,
                    const RunScale& scale, std::byte* values) {
  HWY_DYNAMIC_DISPATCH(dequantize_run)(type, codes, count, scale, values);
}

void quantize_run(ElementType type, const std::byte* values, std::int64_t count,
                  const RunScale& scale, std::byte* codes) {
  HWY_DYNAMIC_DISPATCH(quantize_run)(type, values, count, scale, codes);
}

}  // namespace amble::kernels
#endif

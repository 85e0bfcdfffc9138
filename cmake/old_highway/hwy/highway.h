// Stands before <hwy/highway.h> where Highway is older than 1.3, as on Debian 12, and adds the
// operations that the kernels use and that it lacks. Like that header, it is read once for each
// instruction set.
#pragma GCC system_header

// Before 1.2, these three lack some types or round wrongly. The originals get other names.
#ifdef AMBLE_HIGHWAY_BEFORE_1_2
#define DemoteTo OldDemoteTo
#define ReorderDemote2To OldReorderDemote2To
#define Ge OldGe
#endif
#include_next <hwy/highway.h>
#undef DemoteTo
#undef ReorderDemote2To
#undef Ge

#ifndef HWY_TARGET_IS_NEON
#define HWY_TARGET_IS_NEON (HWY_TARGET == HWY_NEON || HWY_TARGET == HWY_NEON_WITHOUT_AES)
#endif

#if defined(AMBLE_OLD_HIGHWAY_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AMBLE_OLD_HIGHWAY_H
#undef AMBLE_OLD_HIGHWAY_H
#else
#define AMBLE_OLD_HIGHWAY_H
#endif

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#if defined(AMBLE_HIGHWAY_BEFORE_1_1) && !defined(AMBLE_OLD_HIGHWAY_SCALARS)
#define AMBLE_OLD_HIGHWAY_SCALARS
namespace hwy {
template <typename To, typename From>
To BitCastScalar(const From& from) {
  return std::bit_cast<To>(from);
}
}  // namespace hwy
#endif

HWY_BEFORE_NAMESPACE();
namespace hwy::HWY_NAMESPACE {

template <class D>
HWY_INLINE uint64_t BitsFromMask(D d, Mask<D> mask) {
  uint8_t bytes[8] = {};
  StoreMaskBits(d, mask, bytes);
  return std::bit_cast<uint64_t>(bytes);
}

#ifdef AMBLE_HIGHWAY_BEFORE_1_2

template <class V>
HWY_INLINE auto Ge(V a, V b) {
  if constexpr (IsFloat<TFromV<V>>()) {
    return OldGe(a, b);
  } else {
    return Not(Lt(a, b));
  }
}

// The bits of the nearest float16, with ties to even.
template <class D>
HWY_INLINE auto Float16Bits(D d, Vec<D> value) {
  const RebindToSigned<D> di;
  const auto size = BitCast(di, Abs(value));
  const auto is_odd = And(ShiftRight<13>(size), Set(di, 1));
  auto bits = ShiftRight<13>(Add(Sub(size, Set(di, (112 << 23) - 0xfff)), is_odd));
  // Adding a half leaves a subnormal's bits at the bottom of the sum.
  const auto subnormal = Sub(BitCast(di, Add(Abs(value), Set(d, 0.5f))), Set(di, 126 << 23));
  bits = Min(IfThenElse(Lt(size, Set(di, 113 << 23)), subnormal, bits), Set(di, 0x7c00));
  bits = IfThenElse(RebindMask(di, IsNaN(value)), Set(di, 0x7e00), bits);
  return Or(bits, And(ShiftRight<16>(BitCast(di, value)), Set(di, 0x8000)));
}

template <class D>
HWY_INLINE auto BFloat16Bits(D /*d*/, Vec<D> value) {
  const RebindToUnsigned<D> du;
  const auto all = BitCast(du, value);
  const auto rounded = Add(Add(all, Set(du, 0x7fff)), And(ShiftRight<16>(all), Set(du, 1)));
  const auto bits = IfThenElse(RebindMask(du, IsNaN(value)), Or(all, Set(du, 1 << 22)), rounded);
  return BitCast(RebindToSigned<D>(), ShiftRight<16>(bits));
}

template <class D, class V>
HWY_INLINE Vec<D> DemoteTo(D d, V v) {
  constexpr bool has_float16 = HWY_ARCH_ARM_A64 || HWY_TARGET <= HWY_AVX2;
  if constexpr (IsSame<TFromD<D>, bfloat16_t>()) {
    return BitCast(d, OldDemoteTo(Rebind<uint16_t, D>(), BFloat16Bits(DFromV<V>(), v)));
  } else if constexpr (IsSame<TFromD<D>, float16_t>() && !has_float16) {
    return BitCast(d, OldDemoteTo(Rebind<uint16_t, D>(), Float16Bits(DFromV<V>(), v)));
  } else {
    return OldDemoteTo(d, v);
  }
}

// Each block of 16 bytes has the lanes of that block of `a`, and then those of `b`.
template <class D, class V>
HWY_INLINE Vec<D> ReorderDemote2To(D d, V a, V b) {
  const Half<D> half;
  if constexpr (sizeof(TFromD<D>) == 2) {
    return OldReorderDemote2To(d, a, b);
  } else if constexpr (sizeof(V) > 16) {
    return Combine(d, DemoteTo(half, ConcatUpperUpper(DFromV<V>(), b, a)),
                   DemoteTo(half, ConcatLowerLower(DFromV<V>(), b, a)));
  } else {
    return Combine(d, DemoteTo(half, b), DemoteTo(half, a));
  }
}

// A name that is looked up as hn::Name is taken from here only if Highway has none.
namespace missing {

template <class D, class V>
HWY_INLINE Vec<D> OrderedDemote2To(D d, V a, V b) {
  return Combine(d, DemoteTo(Half<D>(), b), DemoteTo(Half<D>(), a));
}

template <class D, class V>
HWY_INLINE Vec<D> PromoteLowerTo(D d, V v) {
  return PromoteTo(d, LowerHalf(Half<DFromV<V>>(), v));
}

template <class D, class V>
HWY_INLINE Vec<D> PromoteUpperTo(D d, V v) {
  return PromoteTo(d, UpperHalf(Half<DFromV<V>>(), v));
}

template <class D, class V>
HWY_INLINE Vec<D> ConvertInRangeTo(D d, V v) {
  return ConvertTo(d, v);
}

template <class D, class V>
HWY_INLINE Vec<D> DemoteInRangeTo(D d, V v) {
  return DemoteTo(d, v);
}

template <class V>
HWY_INLINE auto IsEitherNaN(V a, V b) {
  return Or(IsNaN(a), IsNaN(b));
}

template <class D>
HWY_INLINE Mask<D> MaskFalse(D d) {
  return MaskFromVec(Zero(d));
}

template <class D, class... Values>
HWY_INLINE Vec<D> Dup128VecFromValues(D d, Values... values) {
  alignas(16) const TFromD<D> lanes[] = {static_cast<TFromD<D>>(values)...};
  return LoadDup128(d, lanes);
}

template <class D>
HWY_INLINE Vec<D> LoadNOr(Vec<D> rest, D d, const TFromD<D>* from, size_t count) {
  if (count >= MaxLanes(d)) return LoadU(d, from);
  TFromD<D> lanes[MaxLanes(d)];
  StoreU(rest, d, lanes);
  std::copy_n(from, count, lanes);
  return LoadU(d, lanes);
}

template <class D>
HWY_INLINE Vec<D> LoadN(D d, const TFromD<D>* from, size_t count) {
  return missing::LoadNOr(Zero(d), d, from, count);
}

template <class D>
HWY_INLINE void StoreN(Vec<D> v, D d, TFromD<D>* to, size_t count) {
  TFromD<D> lanes[MaxLanes(d)];
  StoreU(v, d, lanes);
  std::copy_n(lanes, std::min(count, MaxLanes(d)), to);
}

template <class D>
HWY_INLINE TFromD<D> ReduceSum(D d, Vec<D> v) {
  return GetLane(SumOfLanes(d, v));
}

template <class D>
HWY_INLINE TFromD<D> ReduceMax(D d, Vec<D> v) {
  if constexpr (sizeof(TFromD<D>) == 1) {
    const RepartitionToWide<D> wide;
    const auto pairs = Max(missing::PromoteLowerTo(wide, v), missing::PromoteUpperTo(wide, v));
    return static_cast<TFromD<D>>(GetLane(MaxOfLanes(wide, pairs)));
  } else {
    return GetLane(MaxOfLanes(d, v));
  }
}

// The kernels have a form of their own for NEON.
#if HWY_ARCH_X86
template <class D, class Unsigned, class Signed>
HWY_INLINE Vec<D> SatWidenMulPairwiseAdd(D /*d*/, Unsigned a, Signed b) {
  if constexpr (sizeof(Signed) == 16) {
    return Vec<D>{_mm_maddubs_epi16(a.raw, b.raw)};
  } else {
    return Vec<D>{_mm256_maddubs_epi16(a.raw, b.raw)};
  }
}
#endif

}  // namespace missing
using namespace missing;

#endif  // AMBLE_HIGHWAY_BEFORE_1_2

}  // namespace hwy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

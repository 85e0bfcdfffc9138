// Highway includes this once for each instruction set, so it has a toggle in place of a guard.
#if defined(AMBLE_KERNELS_PIXEL_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AMBLE_KERNELS_PIXEL_OPS_INL_H
#undef AMBLE_KERNELS_PIXEL_OPS_INL_H
#else
#define AMBLE_KERNELS_PIXEL_OPS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using U8 = hn::ScalableTag<std::uint8_t>;
using I8 = hn::ScalableTag<std::int8_t>;
using I16 = hn::ScalableTag<std::int16_t>;

/// Asks the cache for the output that comes about a row later. A store that misses the cache holds
/// up all later ones, even those to the row's scratch memory. No address can make a prefetch fail.
HWY_INLINE void prefetch_output(const std::uint8_t* output) {
  constexpr std::uintptr_t ahead = 2560;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the buffer's end.
  const auto* later = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(output) + ahead);
  __builtin_prefetch(later, 1);
}

/// Rounds two vectors with `Bits` bits of fraction to signed bytes, and saturates.
template <int Bits>
HWY_INLINE hn::Vec<U8> narrow(hn::Vec<I16> low, hn::Vec<I16> high) {
#if HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON
  return hn::BitCast(U8(),
                     hn::Vec<I8>(vqrshrn_high_n_s16(vqrshrn_n_s16(low.raw, Bits), high.raw, Bits)));
#else
  const auto unit = hn::Set(I16(), 1 << (15 - Bits));
  return hn::BitCast(U8(), hn::OrderedDemote2To(I8(), hn::MulFixedPoint15(low, unit),
                                                hn::MulFixedPoint15(high, unit)));
#endif
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

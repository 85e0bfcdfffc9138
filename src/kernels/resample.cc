#include "kernels/resample.h"

#include <algorithm>
#include <cstring>

#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/pixel_ops-inl.h"
#include "kernels/resample_plan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

using Bytes = hn::Vec<U8>;
using Fine = hn::Vec<I16>;

HWY_INLINE Fine weigh(Bytes pairs, Bytes weights) {
#if HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON
  const uint16x8_t firsts = vmull_u8(vget_low_u8(pairs.raw), vget_low_u8(weights.raw));
  const Fine sum(vreinterpretq_s16_u16(vmlal_high_u8(firsts, pairs.raw, weights.raw)));
  return hn::Xor(sum, hn::Set(I16(), -32768));
#else
  // The multiply takes one signed and one unsigned byte, and signed levels leave all eight bits to
  // the weights.
  const auto centred = hn::BitCast(I8(), hn::Xor(pairs, hn::Set(U8(), 0x80)));
  return hn::SatWidenMulPairwiseAdd(I16(), weights, centred);
#endif
}

// One window for each block. A block's starts lie `windows` entries after the one before.
template <typename D>
HWY_INLINE hn::Vec<D> load_windows(D d, const std::uint8_t* row, const std::int32_t* starts,
                                   int windows) {
  if constexpr (hn::MaxLanes(d) == window_bytes) {
    return hn::LoadU(d, row + *starts);
  } else {
    const hn::Half<D> half;
    const std::int32_t* rest = starts + hn::MaxLanes(half) / window_bytes * windows;
    return hn::Combine(d, load_windows(half, row, rest, windows),
                       load_windows(half, row, starts, windows));
  }
}

// `Windows` is the number of windows, or 0 for a number that is known only at run time.
template <int Windows>
HWY_INLINE Bytes gather(const std::uint8_t* row, const std::int32_t* starts,
                        const std::uint8_t* picks, int windows) {
  const U8 d;
#if HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON
  const auto at = [&](int i) HWY_ATTR { return vld1q_u8(row + starts[i]); };
  const uint8x16_t all = vld1q_u8(picks);
  if constexpr (Windows == 2) return Bytes(vqtbl2q_u8({{at(0), at(1)}}, all));
  if constexpr (Windows == 3) return Bytes(vqtbl3q_u8({{at(0), at(1), at(2)}}, all));
  if constexpr (Windows == 4) return Bytes(vqtbl4q_u8({{at(0), at(1), at(2), at(3)}}, all));
#endif
  Bytes bytes = hn::Zero(d);
  HWY_UNROLL(4)
  for (int i = 0; i < windows; ++i) {
    const Bytes window = load_windows(d, row, starts + i, windows);
    const std::uint8_t* own = picks + i * vector_bytes;
#if HWY_TARGET == HWY_AVX3_DL
    const Bytes found = hn::TableLookupLanes(window, hn::IndicesFromVec(d, hn::Load(d, picks)));
    bytes = i == 0 ? found : hn::IfThenElse(hn::LoadMaskBits(d, own), found, bytes);
#else
    bytes = hn::Or(bytes, hn::TableLookupBytesOr0(window, hn::Load(d, own)));
#endif
  }
  return bytes;
}

// A vector's worth of levels, as fine samples.
struct FinePair {
  Fine low;
  Fine high;
};

HWY_INLINE FinePair widen(Bytes levels) {
  const auto centred = hn::BitCast(I8(), hn::Xor(levels, hn::Set(U8(), 0x80)));
  return {hn::ShiftLeft<8>(hn::PromoteLowerTo(I16(), centred)),
          hn::ShiftLeft<8>(hn::PromoteUpperTo(I16(), centred))};
}

template <int Windows, bool Weighs>
HWY_INLINE FinePair across(const std::uint8_t* row, const std::int32_t* starts,
                           const std::uint8_t* table, int windows) {
  const Bytes first = gather<Windows>(row, starts, table, windows);
  if constexpr (!Weighs) return widen(first);
  const std::uint8_t* later = table + table_bytes(windows, true);
  const Bytes second = gather<Windows>(row, starts + blocks * windows, later, windows);
  return {weigh(first, hn::Load(U8(), table + picks_bytes(windows))),
          weigh(second, hn::Load(U8(), later + picks_bytes(windows)))};
}

// Calls `sink` with a sample's number and a vector's worth of samples from there on. They are plain
// levels if nothing is weighed or blended.
template <int Windows, bool Weighs, bool Blends, typename Store>
HWY_NOINLINE void resample(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                           const Store& sink) {
  // Copies, since a store of bytes might change the originals as far as the compiler knows.
  const std::uint8_t* upper = rows.upper;
  const std::uint8_t* lower = rows.lower;
  const std::uint8_t* next_upper = next.upper;
  const std::uint8_t* next_lower = next.lower;
  const Store store = sink;
  const int samples = plan.samples;
  const int windows = Windows > 0 ? Windows : plan.windows;
  const std::int32_t* starts = plan.starts.data();
  const auto* table = reinterpret_cast<const std::uint8_t*>(plan.tables.data());
  const Fine upper_share = hn::Set(I16(), static_cast<std::int16_t>(32768 - rows.lower_weight));
  const Fine lower_share = hn::Set(I16(), static_cast<std::int16_t>(rows.lower_weight));
  const auto blend = [&](Fine above, Fine below) HWY_ATTR {
    return hn::SaturatedAdd(hn::MulFixedPoint15(above, upper_share),
                            hn::MulFixedPoint15(below, lower_share));
  };
  constexpr int vectors = Weighs ? 2 : 1;
  for (int sample = 0; sample < samples; sample += vector_bytes) {
    HWY_UNROLL(8)
    for (int i = 0; i < vectors * blocks * windows; i += 64 / window_bytes) {
      __builtin_prefetch(next_upper + starts[i]);
      if constexpr (Blends) __builtin_prefetch(next_lower + starts[i]);
    }
    if constexpr (Blends) {
      const FinePair above = across<Windows, Weighs>(upper, starts, table, windows);
      const FinePair below = across<Windows, Weighs>(lower, starts, table, windows);
      store(sample, FinePair{blend(above.low, below.low), blend(above.high, below.high)});
    } else if constexpr (Weighs) {
      store(sample, across<Windows, true>(upper, starts, table, windows));
    } else {
      store(sample, gather<Windows>(upper, starts, table, windows));
    }
    starts += vectors * blocks * windows;
    table += vectors * table_bytes(windows, Weighs);
  }
}

template <int Windows, typename Store>
void resample_with(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                   const Store& store) {
  const auto one_row =
      plan.weighs ? resample<Windows, true, false, Store> : resample<Windows, false, false, Store>;
  const auto two_rows =
      plan.weighs ? resample<Windows, true, true, Store> : resample<Windows, false, true, Store>;
  (rows.lower_weight == 0 ? one_row : two_rows)(plan, rows, next, store);
}

template <typename Store>
void resample_any(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                  const Store& store) {
  // The sets that have no look-up of their own are slow anyway, and their loops are long to build.
  if constexpr (HWY_TARGET != HWY_SSE2 && HWY_TARGET != HWY_EMU128) {
    if (plan.windows == 1) return resample_with<1>(plan, rows, next, store);
    if (plan.windows == 2) return resample_with<2>(plan, rows, next, store);
    if (plan.windows == 3) return resample_with<3>(plan, rows, next, store);
    if (plan.windows == 4) return resample_with<4>(plan, rows, next, store);
  }
  resample_with<0>(plan, rows, next, store);
}

// Rows that are shorter than a window go through copies.
template <typename Store>
void resample_rows(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                   const Store& store) {
  if (plan.row_bytes >= window_bytes) return resample_any(plan, rows, next, store);
  std::uint8_t copies[2][window_bytes] = {};
  std::memcpy(copies[0], rows.upper, plan.row_bytes);
  std::memcpy(copies[1], rows.lower, plan.row_bytes);
  resample_any(plan, {copies[0], copies[1], rows.lower_weight}, next, store);
}

struct StoreFine {
  HWY_INLINE void operator()(int sample, FinePair pair) const {
    hn::StoreU(pair.low, I16(), samples + sample);
    hn::StoreU(pair.high, I16(), samples + sample + vector_samples);
  }
  HWY_INLINE void operator()(int sample, Bytes plain) const { (*this)(sample, widen(plain)); }

  std::int16_t* samples;
};

// The last levels, if they are fewer than a vector, go to `rest`.
struct StoreLevels {
  // Fine samples are centred on 0, which a flip of their top bit undoes.
  HWY_INLINE void operator()(int sample, FinePair pair) const {
    store(sample, narrow<8>(pair.low, pair.high), flip ^ (keep & 0x80808080));
  }
  HWY_INLINE void operator()(int sample, Bytes plain) const { store(sample, plain, flip); }

  HWY_INLINE void store(int sample, Bytes bytes, std::uint32_t flipped) const {
    const hn::Repartition<std::uint32_t, U8> words;
    prefetch_output(levels + sample);
    const Bytes kept = hn::And(bytes, hn::BitCast(U8(), hn::Set(words, keep)));
    hn::StoreU(hn::Xor(kept, hn::BitCast(U8(), hn::Set(words, flipped))), U8(),
               sample < whole ? levels + sample : rest);
  }

  std::uint32_t keep;
  std::uint32_t flip;
  int whole;
  std::uint8_t* levels;
  std::uint8_t* rest;
};

void resample_fine(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                   std::int16_t* samples) {
  resample_rows(plan, rows, next, StoreFine{samples});
}

void resample_levels(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                     const ByteMask& mask, std::uint8_t* levels) {
  const auto keep = hwy::BitCastScalar<std::uint32_t>(mask.keep);
  const auto flip = hwy::BitCastScalar<std::uint32_t>(mask.flip);
  const int whole = plan.samples / vector_bytes * vector_bytes;
  std::uint8_t rest[vector_bytes];
  resample_rows(plan, rows, next, StoreLevels{keep, flip, whole, levels, rest});
  std::memcpy(levels + whole, rest, plan.samples - whole);
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(plan_resampling);
HWY_EXPORT(resample_levels);
HWY_EXPORT(resample_fine);

void plan_resampling(std::span<const SampleTap> taps, int row_bytes, ResamplePlan& plan) {
  HWY_DYNAMIC_DISPATCH(plan_resampling)(taps, row_bytes, plan);
}

void resample_levels(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                     const ByteMask& mask, std::uint8_t* levels) {
  HWY_DYNAMIC_DISPATCH(resample_levels)(plan, rows, next, mask, levels);
}

void resample_fine(const ResamplePlan& plan, const RowPair& rows, const RowPair& next,
                   std::int16_t* samples) {
  HWY_DYNAMIC_DISPATCH(resample_fine)(plan, rows, next, samples);
}

}  // namespace amble::kernels
#endif

#include "kernels/resample.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using U8 = hn::ScalableTag<std::uint8_t>;
using I8 = hn::ScalableTag<std::int8_t>;
using I16 = hn::ScalableTag<std::int16_t>;
using I32 = hn::ScalableTag<std::int32_t>;

// A vector of consecutive pixels' windows.
template <typename D>
HWY_INLINE hn::Vec<D> load_windows(D d, const std::uint8_t* row, const std::int32_t* windows) {
  if constexpr (hn::MaxLanes(d) == resample_window) {
    return hn::LoadU(d, row + *windows);
  } else {
    const hn::Half<D> half;
    const std::int32_t* rest = windows + hn::MaxLanes(half) / resample_window;
    return hn::Combine(d, load_windows(half, row, rest), load_windows(half, row, windows));
  }
}

// Gives (value - 128) * 256. The multiply takes one signed and one unsigned byte, and signed pixels
// leave all eight bits to the weights.
HWY_INLINE hn::Vec<I16> across(const ResampleTables& tables, int pixel, const std::uint8_t* row) {
  const U8 d;
  const auto windows = load_windows(d, row, tables.windows + pixel);
  const auto pairs = hn::TableLookupBytes(windows, hn::LoadU(d, tables.picks + pixel * 8));
  const auto centred = hn::BitCast(I8(), hn::Xor(pairs, hn::Set(d, 0x80)));
  return hn::SatWidenMulPairwiseAdd(I16(), hn::LoadU(d, tables.weights + pixel * 8), centred);
}

template <bool Blends>
void resample(ResampleTables tables, RowPair rows, RowPair next, std::uint8_t* quads) {
  constexpr int step = hn::MaxLanes(U8()) / resample_window;
  const auto upper_share = hn::Set(I16(), static_cast<std::int16_t>(32768 - rows.lower_weight));
  const auto lower_share = hn::Set(I16(), static_cast<std::int16_t>(rows.lower_weight));
  const auto levels = [&](int pixel) HWY_ATTR {
    auto sum = across(tables, pixel, rows.upper);
    if constexpr (Blends) {
      sum = hn::SaturatedAdd(hn::MulFixedPoint15(sum, upper_share),
                             hn::MulFixedPoint15(across(tables, pixel, rows.lower), lower_share));
    }
    return hn::MulFixedPoint15(sum, hn::Set(I16(), 128));  // A rounded division by 256.
  };
  for (int pixel = 0; pixel < tables.pixels; pixel += 2 * step) {
    hwy::Prefetch(next.upper + tables.windows[pixel]);
    if constexpr (Blends) hwy::Prefetch(next.lower + tables.windows[pixel]);
    const auto centred = hn::OrderedDemote2To(I8(), levels(pixel), levels(pixel + step));
    hn::StoreU(hn::Xor(hn::BitCast(U8(), centred), hn::Set(U8(), 0x80)), U8(), quads + pixel * 4);
  }
}

void resample_row(const ResampleTables& tables, const RowPair& rows, const RowPair& next,
                  std::uint8_t* quads) {
  if (rows.lower_weight == 0) {
    resample<false>(tables, rows, next, quads);
  } else {
    resample<true>(tables, rows, next, quads);
  }
}

using Ints = hn::Vec<I32>;

// Colour arithmetic is in fixed point with this many bits of fraction.
constexpr int fraction_bits = 20;

HWY_INLINE Ints times(Ints value, double factor) {
  return hn::Mul(value, hn::Set(I32(), static_cast<std::int32_t>(factor * (1 << fraction_bits))));
}

HWY_INLINE Ints to_level(Ints fixed) {
  const Ints rounded = hn::Add(fixed, hn::Set(I32(), 1 << (fraction_bits - 1)));
  return hn::Clamp(hn::ShiftRight<fraction_bits>(rounded), hn::Zero(I32()), hn::Set(I32(), 255));
}

template <int Byte>
HWY_INLINE Ints byte_of(Ints words) {
  return hn::And(hn::ShiftRight<8 * Byte>(words), hn::Set(I32(), 255));
}

// A word of `T` for each lane.
template <typename T>
HWY_INLINE Ints load_words(const std::uint8_t* bytes) {
  const hn::Rebind<T, I32> d;
  const auto words = hn::BitCast(d, hn::LoadU(hn::Repartition<std::uint8_t, decltype(d)>(), bytes));
  if constexpr (sizeof(T) == 4) {
    return words;
  } else {
    return hn::PromoteTo(I32(), words);
  }
}

// Each lane holds the two pixels that share a u and a v.
HWY_INLINE void store_pairs(Ints even, Ints odd, Ints u, Ints v, std::uint8_t* quads) {
  const I32 d;
  u = hn::Sub(u, hn::Set(d, 128));
  v = hn::Sub(v, hn::Set(d, 128));
  const Ints red = times(v, 1.596);
  const Ints green = hn::Add(times(v, -0.813), times(u, -0.391));
  const Ints blue = times(u, 2.018);
  const auto quad = [&](Ints y) HWY_ATTR {
    const Ints luma = times(hn::Max(hn::Sub(y, hn::Set(d, 16)), hn::Zero(d)), 1.164);
    return hn::Or3(to_level(hn::Add(luma, red)), hn::ShiftLeft<8>(to_level(hn::Add(luma, green))),
                   hn::ShiftLeft<16>(to_level(hn::Add(luma, blue))));
  };
  hn::StoreInterleaved2(quad(even), quad(odd), d, reinterpret_cast<std::int32_t*>(quads));
}

void yuv_to_quads(const YuvRow& row, int pixels, std::uint8_t* quads) {
  constexpr int step = 2 * hn::MaxLanes(I32());
  int x = 0;
  for (; x + step <= pixels; x += step) {
    if (row.y_step == 2) {
      const Ints all = load_words<std::int32_t>(row.y + 2 * x);
      store_pairs(byte_of<0>(all), byte_of<2>(all), byte_of<1>(all), byte_of<3>(all),
                  quads + 4 * x);
      continue;
    }
    const bool woven = row.uv_step == 2;
    const Ints y = load_words<std::uint16_t>(row.y + x);
    const Ints u =
        woven ? load_words<std::uint16_t>(row.u + x) : load_words<std::uint8_t>(row.u + x / 2);
    const Ints v = woven ? byte_of<1>(u) : load_words<std::uint8_t>(row.v + x / 2);
    store_pairs(byte_of<0>(y), byte_of<1>(y), byte_of<0>(u), v, quads + 4 * x);
  }
  for (; x < pixels; ++x) {
    alignas(32) std::uint8_t copies[4 * step];
    const Ints y = hn::Set(I32(), row.y[x * row.y_step]);
    store_pairs(y, y, hn::Set(I32(), row.u[x / 2 * row.uv_step]),
                hn::Set(I32(), row.v[x / 2 * row.uv_step]), copies);
    std::copy_n(copies, 4, quads + 4 * x);
  }
}

void quads_to_grey(std::uint8_t* quads, int pixels) {
  for (int x = 0; x < pixels; x += hn::MaxLanes(I32())) {
    const Ints quad = load_words<std::int32_t>(quads + 4 * x);
    const Ints sum = hn::Add(times(byte_of<0>(quad), 0.299), times(byte_of<1>(quad), 0.587));
    const Ints grey = to_level(hn::Add(sum, times(byte_of<2>(quad), 0.114)));
    const Ints pair = hn::Or(grey, hn::ShiftLeft<8>(grey));
    hn::StoreU(hn::BitCast(U8(), hn::Or(pair, hn::ShiftLeft<16>(pair))), U8(), quads + 4 * x);
  }
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(resample_row);
HWY_EXPORT(yuv_to_quads);
HWY_EXPORT(quads_to_grey);

void resample_row(const ResampleTables& tables, const RowPair& rows, const RowPair& next,
                  std::uint8_t* quads) {
  HWY_DYNAMIC_DISPATCH(resample_row)(tables, rows, next, quads);
}

void yuv_to_quads(const YuvRow& row, int pixels, std::uint8_t* quads) {
  HWY_DYNAMIC_DISPATCH(yuv_to_quads)(row, pixels, quads);
}

void quads_to_grey(std::uint8_t* quads, int pixels) {
  HWY_DYNAMIC_DISPATCH(quads_to_grey)(quads, pixels);
}

}  // namespace amble::kernels
#endif

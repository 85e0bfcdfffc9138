#include "kernels/detection.h"

#include <algorithm>

#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/detection.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_group> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr int width = hn::MaxLanes(df);
using Floats = hn::Vec<decltype(df)>;

HWY_INLINE Floats shared_length(Floats begin, Floats end, float other_begin, float other_end) {
  const Floats first = hn::Max(begin, hn::Set(df, other_begin));
  const Floats last = hn::Min(end, hn::Set(df, other_end));
  return hn::Max(hn::Sub(last, first), hn::Zero(df));
}

#if HWY_TARGET == HWY_AVX3_DL

// A comparison gives a bit for each lane here, and bits select the bytes to load and to store.
HWY_INLINE void blend_rows(const float* upper, const float* lower, std::span<const float> weights,
                           int count, std::uint8_t* pixels) {
  constexpr hn::ScalableTag<float> d;
  constexpr hn::ScalableTag<std::uint8_t> d8;
  for (int first = 0; first < count; first += hn::MaxLanes(d8)) {
    const auto inside = hn::FirstN(d8, std::min<std::size_t>(count - first, hn::MaxLanes(d8)));
    hn::Vec<decltype(d)> starts[4];
    hn::Vec<decltype(d)> rises[4];
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      const hn::Mask<decltype(d)> own = {static_cast<__mmask16>(inside.raw >> (16 * i))};
      const int column = std::min(first + 16 * i, count);
      starts[i] = hn::MaskedLoad(own, d, upper + column);
      rises[i] = hn::Sub(hn::MaskedLoad(own, d, lower + column), starts[i]);
    }
    std::uint8_t* row = pixels + first;
    for (const float weight : weights) {
      const auto positive = [&](int i) HWY_ATTR {
        return hn::Gt(hn::MulAdd(rises[i], hn::Set(d, weight), starts[i]), hn::Zero(d)).raw;
      };
      const hn::Mask<decltype(d8)> set = {_mm512_kunpackd(
          _mm512_kunpackw(positive(3), positive(2)), _mm512_kunpackw(positive(1), positive(0)))};
      hn::BlendedStore(hn::IfThenElseZero(set, hn::Set(d8, 1)), inside, d8, row);
      row += count;
    }
  }
}

#else

// Writes the pixels of 4 * width columns, in a row for each weight.
HWY_INLINE void blend_columns(const float* upper, const float* lower,
                              std::span<const float> weights, int row_length,
                              std::uint8_t* pixels) {
  constexpr hn::Repartition<std::int16_t, decltype(df)> d16;
  constexpr hn::Repartition<std::int8_t, decltype(df)> d8;
  Floats starts[4];
  Floats rises[4];
  HWY_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    starts[i] = hn::LoadU(df, upper + std::ptrdiff_t{i} * width);
    rises[i] = hn::Sub(hn::LoadU(df, lower + std::ptrdiff_t{i} * width), starts[i]);
  }
  for (const float weight : weights) {
    const auto positive = [&](int i) HWY_ATTR {
      const Floats blend = hn::MulAdd(rises[i], hn::Set(df, weight), starts[i]);
      return hn::BitCast(di, hn::VecFromMask(df, hn::Gt(blend, hn::Zero(df))));
    };
    const auto signs = hn::OrderedDemote2To(d8, hn::OrderedDemote2To(d16, positive(0), positive(1)),
                                            hn::OrderedDemote2To(d16, positive(2), positive(3)));
    hn::StoreU(hn::Neg(signs), d8, reinterpret_cast<std::int8_t*>(pixels));
    pixels += row_length;
  }
}

HWY_INLINE void blend_rows(const float* upper, const float* lower, std::span<const float> weights,
                           int count, std::uint8_t* pixels) {
  constexpr int step = 4 * width;
  if (count >= step) {
    for (int next = 0; next < count; next += step) {
      const int i = std::min(next, count - step);
      blend_columns(upper + i, lower + i, weights, count, pixels + i);
    }
    return;
  }
  // A narrow row is made at the full width, and its start is copied.
  float padded[2][step] = {};
  std::copy_n(upper, count, padded[0]);
  std::copy_n(lower, count, padded[1]);
  for (std::size_t row = 0; row < weights.size(); ++row) {
    std::uint8_t wide[step];
    blend_columns(padded[0], padded[1], weights.subspan(row, 1), step, wide);
    std::copy_n(wide, count, pixels + row * count);
  }
}

#endif

// Several cells at a time, so that no addition waits for the one before.
template <int Cells>
HWY_INLINE void combine_cells(Columns prototypes, const std::size_t* cells, const float* weights,
                              float* sums) {
  for (int lane = 0; lane < lane_group; lane += width) {
    const float* starts[Cells];
    Floats totals[Cells];
    HWY_UNROLL(8)
    for (int i = 0; i < Cells; ++i) {
      starts[i] = prototypes.values + cells[i] + lane;
      totals[i] = hn::Zero(df);
    }
    for (std::size_t k = 0; k < prototypes.places.size(); ++k) {
      const std::ptrdiff_t place = prototypes.places[k];
      const Floats weight = hn::Set(df, weights[k]);
      HWY_UNROLL(8)
      for (int i = 0; i < Cells; ++i) {
        totals[i] = hn::MulAdd(hn::LoadU(df, starts[i] + place), weight, totals[i]);
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < Cells; ++i) hn::StoreU(totals[i], df, sums + i * lane_group + lane);
  }
}

// There are at least `Cells` cells. The last group overlaps the one before it, since one cell alone
// takes nearly as long as eight.
template <std::size_t Cells>
HWY_INLINE void combine_groups(Columns prototypes, std::span<const std::size_t> cells,
                               const float* weights, float* sums) {
  for (std::size_t next = 0; next < cells.size(); next += Cells) {
    const std::size_t i = std::min(next, cells.size() - Cells);
    combine_cells<Cells>(prototypes, &cells[i], weights, sums + i * lane_group);
  }
}

}  // namespace

bool overlaps_any(std::span<const BoxBlock> blocks, const Box& box, std::int32_t group, float iou) {
  const Floats area = hn::Set(df, (box.x1 - box.x0) * (box.y1 - box.y0));
  for (const BoxBlock& block : blocks) {
    for (int lane = 0; lane < lane_group; lane += width) {
      const Floats x0 = hn::LoadU(df, &block.x0[lane]);
      const Floats y0 = hn::LoadU(df, &block.y0[lane]);
      const Floats x1 = hn::LoadU(df, &block.x1[lane]);
      const Floats y1 = hn::LoadU(df, &block.y1[lane]);
      const Floats shared =
          hn::Mul(shared_length(x0, x1, box.x0, box.x1), shared_length(y0, y1, box.y0, box.y1));
      const Floats both = hn::Add(hn::Mul(hn::Sub(x1, x0), hn::Sub(y1, y0)), area);
      const auto above = hn::Gt(hn::Div(shared, hn::Sub(both, shared)), hn::Set(df, iou));
      const auto same = hn::Eq(hn::LoadU(di, &block.group[lane]), hn::Set(di, group));
      if (!hn::AllFalse(df, hn::And(above, hn::RebindMask(df, same)))) return true;
    }
  }
  return false;
}

void combine_prototypes(Columns prototypes, std::span<const std::size_t> cells,
                        const float* weights, float* sums) {
  if (cells.size() >= 8) return combine_groups<8>(prototypes, cells, weights, sums);
  if (cells.size() >= 4) return combine_groups<4>(prototypes, cells, weights, sums);
  if (cells.size() >= 2) return combine_groups<2>(prototypes, cells, weights, sums);
  combine_groups<1>(prototypes, cells, weights, sums);
}

void place_taps(double start, double step, int size, std::span<std::int32_t> firsts,
                float* weights) {
  constexpr hn::CappedTag<double, 4> d;
  constexpr hn::Rebind<std::int32_t, decltype(d)> d_firsts;
  constexpr hn::Rebind<float, decltype(d)> d_weights;
  const auto last_first = hn::Set(d_firsts, std::max(size - 2, 0));
  auto numbers = hn::Iota(d, 0);
  for (std::size_t i = 0; i < firsts.size(); i += hn::Lanes(d)) {
    const auto free = hn::Add(hn::Set(d, start), hn::Mul(numbers, hn::Set(d, step)));
    const auto position = hn::Clamp(free, hn::Zero(d), hn::Set(d, size - 1));
    const auto first = hn::Min(hn::DemoteInRangeTo(d_firsts, position), last_first);
    const auto weight = hn::DemoteTo(d_weights, hn::Sub(position, hn::PromoteTo(d, first)));
    if (HWY_LIKELY(i + hn::Lanes(d) <= firsts.size())) {
      hn::StoreU(first, d_firsts, &firsts[i]);
      hn::StoreU(weight, d_weights, weights + i);
    } else {
      hn::StoreN(first, d_firsts, &firsts[i], firsts.size() - i);
      hn::StoreN(weight, d_weights, weights + i, firsts.size() - i);
    }
    numbers = hn::Add(numbers, hn::Set(d, static_cast<double>(hn::Lanes(d))));
  }
}

void widen_row(const float* source, std::span<const std::int32_t> firsts, const float* weights,
               float* out) {
  for (std::size_t i = 0; i < firsts.size(); i += width) {
    const std::int32_t base = firsts[i];
    const auto steps = hn::Sub(hn::LoadU(di, &firsts[i]), hn::Set(di, base));
    const auto next = hn::Add(steps, hn::Set(di, 1));
    Floats left;
    Floats right;
    // When enlarging, one vector of the source holds all that these lanes need.
    if (firsts[i + width - 1] + 1 - base < width) {
      const Floats near = hn::LoadU(df, source + base);
      left = hn::TableLookupLanes(near, hn::IndicesFromVec(df, steps));
      right = hn::TableLookupLanes(near, hn::IndicesFromVec(df, next));
    } else {
      left = hn::GatherIndex(df, source + base, steps);
      right = hn::GatherIndex(df, source + base, next);
    }
    hn::StoreU(hn::MulAdd(hn::Sub(right, left), hn::LoadU(df, weights + i), left), df, out + i);
  }
}

void blend_signs(const float* upper, const float* lower, std::span<const float> weights, int count,
                 std::uint8_t* pixels) {
  blend_rows(upper, lower, weights, count, pixels);
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(overlaps_any);
HWY_EXPORT(combine_prototypes);
HWY_EXPORT(widen_row);
HWY_EXPORT(blend_signs);
HWY_EXPORT(place_taps);

void place_taps(double start, double step, int size, std::span<std::int32_t> firsts,
                float* weights) {
  HWY_DYNAMIC_DISPATCH(place_taps)(start, step, size, firsts, weights);
}

void widen_row(const float* source, std::span<const std::int32_t> firsts, const float* weights,
               float* out) {
  HWY_DYNAMIC_DISPATCH(widen_row)(source, firsts, weights, out);
}

bool overlaps_any(std::span<const BoxBlock> blocks, const Box& box, std::int32_t group, float iou) {
  return HWY_DYNAMIC_DISPATCH(overlaps_any)(blocks, box, group, iou);
}

void combine_prototypes(Columns prototypes, std::span<const std::size_t> cells,
                        const float* weights, float* sums) {
  HWY_DYNAMIC_DISPATCH(combine_prototypes)(prototypes, cells, weights, sums);
}

void blend_signs(const float* upper, const float* lower, std::span<const float> weights, int width,
                 std::uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(blend_signs)(upper, lower, weights, width, pixels);
}

}  // namespace amble::kernels
#endif

#include "kernels/detection.h"

#include <algorithm>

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
  constexpr std::size_t together = 8;
  std::size_t i = 0;
  for (; i + together <= cells.size(); i += together) {
    combine_cells<together>(prototypes, &cells[i], weights, sums + i * lane_group);
  }
  for (; i < cells.size(); ++i) {
    combine_cells<1>(prototypes, &cells[i], weights, sums + i * lane_group);
  }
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

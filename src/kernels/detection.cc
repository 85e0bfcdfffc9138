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

// All ones where the blend is positive.
HWY_INLINE auto positive(Floats start, Floats rise, Floats weight) {
  const Floats blend = hn::MulAdd(rise, weight, start);
  return hn::BitCast(di, hn::VecFromMask(df, hn::Gt(blend, hn::Zero(df))));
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
  constexpr hn::Repartition<std::int16_t, decltype(df)> d16;
  constexpr hn::Rebind<std::int8_t, decltype(d16)> d8;
  constexpr int step = 2 * width;
  if (count < step) {
    for (const float weight : weights) {
      for (int i = 0; i < count; ++i) *pixels++ = upper[i] + (lower[i] - upper[i]) * weight > 0;
    }
    return;
  }
  for (int next = 0; next < count; next += step) {
    const int i = std::min(next, count - step);
    const Floats left = hn::LoadU(df, upper + i);
    const Floats right = hn::LoadU(df, upper + i + width);
    const Floats left_rise = hn::Sub(hn::LoadU(df, lower + i), left);
    const Floats right_rise = hn::Sub(hn::LoadU(df, lower + i + width), right);
    for (std::size_t row = 0; row < weights.size(); ++row) {
      const Floats weight = hn::Set(df, weights[row]);
      const auto signs = hn::OrderedDemote2To(d16, positive(left, left_rise, weight),
                                              positive(right, right_rise, weight));
      auto* out = reinterpret_cast<std::int8_t*>(pixels + row * count + i);
      hn::StoreU(hn::Neg(hn::DemoteTo(d8, signs)), d8, out);
    }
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

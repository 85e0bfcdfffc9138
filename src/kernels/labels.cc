#include "kernels/labels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/labels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using F32 = hn::CappedTag<float, label_group>;
using I32 = hn::RebindToSigned<F32>;
using Floats = hn::Vec<F32>;
constexpr int lanes = hn::MaxLanes(F32());

struct Best {
  HWY_INLINE Best() : score(hn::Neg(hn::Inf(F32()))), label(hn::Zero(I32())) {}

  HWY_INLINE void offer(Floats other, hn::Vec<I32> other_label) {
    const auto wins = hn::Gt(other, score);
    score = hn::IfThenElse(wins, other, score);
    label = hn::IfThenElse(hn::RebindMask(I32(), wins), other_label, label);
  }

  HWY_INLINE void store(std::int64_t count, std::uint16_t* labels) const {
    const hn::Rebind<std::uint16_t, F32> d;
    if (count >= lanes) {
      hn::StoreU(hn::DemoteTo(d, label), d, labels);
    } else {
      hn::StoreN(hn::DemoteTo(d, label), d, labels, count);
    }
  }

  Floats score;
  hn::Vec<I32> label;
};

// Several vectors at a time, as each one's comparisons wait for each other.
constexpr int ways = 4;

void best_classes(const float* scores, int classes, std::int64_t class_stride, std::int64_t pixels,
                  std::uint16_t* labels) {
  std::int64_t i = 0;
  for (; i + ways * lanes <= pixels; i += ways * lanes) {
    Best best[ways];
    for (int c = 0; c < classes; ++c) {
      const float* row = scores + c * class_stride + i;
      HWY_UNROLL(4)
      for (int k = 0; k < ways; ++k) {
        best[k].offer(hn::LoadU(F32(), row + k * lanes), hn::Set(I32(), c));
      }
    }
    HWY_UNROLL(4)
    for (int k = 0; k < ways; ++k) best[k].store(lanes, labels + i + k * lanes);
  }
  for (; i < pixels; i += lanes) {
    Best best;
    for (int c = 0; c < classes; ++c) {
      best.offer(hn::LoadN(F32(), scores + c * class_stride + i, pixels - i), hn::Set(I32(), c));
    }
    best.store(pixels - i, labels + i);
  }
}

// Resizes every class across. Returns a score that some class reaches all the way down each lane.
template <typename Across>
HWY_INLINE Floats resize_classes(LabelBand band, const Across& across, Contender* contenders) {
  const Floats lowest = hn::Neg(hn::Inf(F32()));
  Floats floor = lowest;
  for (int c = 0; c < band.classes; ++c) {
    const Floats upper = across(band.upper + c * band.class_stride);
    const Floats lower = across(band.lower + c * band.class_stride);
    hn::StoreU(upper, F32(), contenders[c].upper);
    hn::StoreU(lower, F32(), contenders[c].lower);
    floor = hn::Max(floor,
                    hn::IfThenElse(hn::IsEitherNaN(upper, lower), lowest, hn::Min(upper, lower)));
  }
  return floor;
}

// When enlarging, a group's source columns fit in one vector, and a shuffle replaces the gather.
HWY_INLINE Floats resize_lanes(const LabelBand& band, const ColumnGroup& group, int lane,
                               Contender* contenders) {
  const auto first = hn::LoadU(I32(), group.first + lane);
  const auto second = hn::LoadU(I32(), group.second + lane);
  const Floats weight = hn::LoadU(F32(), group.weight + lane);
  const Floats rest = hn::Sub(hn::Set(F32(), 1), weight);
  const auto blend = [&](Floats a, Floats b)
                         HWY_ATTR { return hn::Add(hn::Mul(a, rest), hn::Mul(b, weight)); };
  if (group.highest - group.lowest >= lanes || band.source_width < lanes) {
    const auto gathered = [&](const float* row) HWY_ATTR {
      return blend(hn::GatherIndex(F32(), row, first), hn::GatherIndex(F32(), row, second));
    };
    return resize_classes(band, gathered, contenders);
  }
  const int start = std::min(group.lowest, band.source_width - lanes);
  const auto firsts = hn::IndicesFromVec(F32(), hn::Sub(first, hn::Set(I32(), start)));
  const auto seconds = hn::IndicesFromVec(F32(), hn::Sub(second, hn::Set(I32(), start)));
  const auto shuffled = [&](const float* row) HWY_ATTR {
    const Floats window = hn::LoadU(F32(), row + start);
    return blend(hn::TableLookupLanes(window, firsts), hn::TableLookupLanes(window, seconds));
  };
  return resize_classes(band, shuffled, contenders);
}

// Lists the classes that reach `floor` in some lane, and returns their count.
HWY_INLINE int prune(int classes, const Contender* contenders, Floats floor,
                     std::int32_t* survivors) {
  int count = 0;
  for (int c = 0; c < classes; ++c) {
    const auto reaches = hn::Or(hn::Ge(hn::LoadU(F32(), contenders[c].upper), floor),
                                hn::Ge(hn::LoadU(F32(), contenders[c].lower), floor));
    survivors[count] = c;
    count += hn::AllFalse(F32(), reaches) ? 0 : 1;
  }
  return count;
}

void label_columns(const LabelBand& band, const ColumnGroup& group, Contender* contenders,
                   std::int32_t* survivors) {
  for (int lane = 0; lane < group.count; lane += lanes) {
    const Floats floor = resize_lanes(band, group, lane, contenders);
    const int count = prune(band.classes, contenders, floor, survivors);
    for (int top = 0; top < band.rows; top += ways) {
      const auto row = [&](int k) { return std::min(top + k, band.rows - 1); };
      Best best[ways];
      for (int i = 0; i < count; ++i) {
        const Floats upper = hn::LoadU(F32(), contenders[survivors[i]].upper);
        const Floats rise = hn::Sub(hn::LoadU(F32(), contenders[survivors[i]].lower), upper);
        HWY_UNROLL(4)
        for (int k = 0; k < ways; ++k) {
          const Floats weight = hn::Set(F32(), band.weights[row(k)]);
          best[k].offer(hn::MulAdd(rise, weight, upper), hn::Set(I32(), survivors[i]));
        }
      }
      HWY_UNROLL(4)
      for (int k = 0; k < ways; ++k) {
        best[k].store(group.count - lane, band.labels + row(k) * band.width + group.start + lane);
      }
    }
  }
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(best_classes);
HWY_EXPORT(label_columns);

void best_classes(const float* scores, int classes, std::int64_t class_stride, std::int64_t pixels,
                  std::uint16_t* labels) {
  HWY_DYNAMIC_DISPATCH(best_classes)(scores, classes, class_stride, pixels, labels);
}

void label_columns(const LabelBand& band, const ColumnGroup& group, Contender* contenders,
                   std::int32_t* survivors) {
  HWY_DYNAMIC_DISPATCH(label_columns)(band, group, contenders, survivors);
}

}  // namespace amble::kernels
#endif

// How a ResamplePlan is laid out for one instruction set. Highway includes this once for each, so
// it has a toggle in place of a guard.
#if defined(AMBLE_KERNELS_RESAMPLE_PLAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AMBLE_KERNELS_RESAMPLE_PLAN_INL_H
#undef AMBLE_KERNELS_RESAMPLE_PLAN_INL_H
#else
#define AMBLE_KERNELS_RESAMPLE_PLAN_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "kernels/pixel_ops-inl.h"
#include "kernels/resample.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {

// A vector of picks finds both source bytes of half as many samples or, in a plan that does not
// weigh, the one byte of as many.
inline constexpr int vector_bytes = hn::MaxLanes(U8());
inline constexpr int vector_samples = vector_bytes / 2;

// With AVX-512's VBMI one look-up reaches a whole vector. Elsewhere it stays within 16 bytes.
inline constexpr bool is_vbmi = HWY_TARGET == HWY_AVX3_DL;
inline constexpr bool is_neon = HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON;
inline constexpr int window_bytes = is_vbmi ? vector_bytes : 16;
inline constexpr int blocks = vector_bytes / window_bytes;

// NEON looks up in as many as four windows at once.
inline constexpr int most_joined_windows = is_neon ? 4 : 1;

// What one vector reads: the place in the row, and the weight, of each lane.
struct LaneTaps {
  std::array<std::int32_t, vector_bytes> places;
  std::array<std::uint8_t, vector_bytes> weights;
};

inline LaneTaps lane_taps(std::span<const SampleTap> taps, bool weighs, int vector) {
  LaneTaps lanes = {};
  const int samples = weighs ? vector_samples : vector_bytes;
  for (int i = 0; i < samples; ++i) {
    const SampleTap& tap = taps[std::min<std::size_t>(vector * samples + i, taps.size() - 1)];
    if (!weighs) {
      lanes.places[i] = tap.first;
      continue;
    }
    // NEON multiplies a vector's halves, and x86 its neighbouring lanes.
    const int first = is_neon ? i : 2 * i;
    const int second = is_neon ? i + vector_samples : 2 * i + 1;
    // A byte cannot hold the weight 256, so such a sample is taken twice, at half weight.
    const int weight = tap.weight == 0 ? 128 : tap.weight;
    lanes.places[first] = tap.first;
    lanes.places[second] = tap.weight == 0 ? tap.first : tap.second;
    lanes.weights[first] = 256 - weight;
    lanes.weights[second] = weight;
  }
  return lanes;
}

// Finds the fewest windows that hold all of a block's places, and returns their number.
inline int cover(const std::int32_t* places, int row_bytes, std::int32_t* starts) {
  int count = 0;
  for (int covered = 0;; covered = starts[count++] + window_bytes) {
    int lowest = row_bytes;
    for (int i = 0; i < window_bytes; ++i) {
      lowest = std::min(lowest, places[i] >= covered ? places[i] : row_bytes);
    }
    if (lowest == row_bytes) return count;
    starts[count] = std::min(lowest, std::max(row_bytes - window_bytes, 0));
  }
}

// In general each window has picks of its own, with 0x80 in the lanes that it does not fill. With
// VBMI all share the first's picks, and each later one has a bit mask. Joined windows share them
// too, and the picks count through all of them.
inline void write_picks(const std::int32_t* places, std::span<const std::int32_t> starts,
                        std::uint8_t* picks) {
  const bool joined = std::ssize(starts) <= most_joined_windows;
  for (std::size_t window = 0; !joined && window < starts.size(); ++window) {
    std::fill_n(picks + window * vector_bytes, window_bytes, is_vbmi ? 0 : 0x80);
  }
  for (int lane = 0; lane < window_bytes; ++lane) {
    int window = 0;
    while (places[lane] >= starts[window] + window_bytes) ++window;
    const int pick = places[lane] - starts[window];
    std::uint8_t* own = picks + window * vector_bytes;
    if (joined) {
      picks[lane] = window * window_bytes + pick;
    } else if (is_vbmi) {
      picks[lane] = pick;
      if (window > 0) own[lane / 8] |= 1 << lane % 8;
    } else {
      own[lane] = pick;
    }
  }
}

// A vector's table has its picks, and then its weights.
constexpr int picks_bytes(int windows) {
  return vector_bytes * (windows <= most_joined_windows ? 1 : windows);
}

constexpr int table_bytes(int windows, bool weighs) {
  return picks_bytes(windows) + (weighs ? vector_bytes : 0);
}

inline void plan_resampling(std::span<const SampleTap> taps, int row_bytes, ResamplePlan& plan) {
  plan.samples = static_cast<int>(taps.size());
  plan.row_bytes = row_bytes;
  plan.weighs = std::ranges::any_of(
      taps, [](const SampleTap& tap) { return tap.weight != 0 && tap.first != tap.second; });
  plan.windows = 1;
  const int vectors = (plan.samples + vector_bytes - 1) / vector_bytes * (plan.weighs ? 2 : 1);
  std::array<std::int32_t, window_bytes> starts;
  for (int vector = 0; vector < vectors; ++vector) {
    const LaneTaps lanes = lane_taps(taps, plan.weighs, vector);
    for (int lane = 0; lane < vector_bytes; lane += window_bytes) {
      plan.windows = std::max(plan.windows, cover(&lanes.places[lane], row_bytes, starts.data()));
    }
  }
  const std::size_t step = table_bytes(plan.windows, plan.weighs);
  plan.tables.resize(vectors * step / sizeof(CacheLine) + 1);
  plan.starts.clear();
  auto* table = reinterpret_cast<std::uint8_t*>(plan.tables.data());
  for (int vector = 0; vector < vectors; ++vector, table += step) {
    const LaneTaps lanes = lane_taps(taps, plan.weighs, vector);
    if (plan.weighs) std::ranges::copy(lanes.weights, table + picks_bytes(plan.windows));
    for (int lane = 0; lane < vector_bytes; lane += window_bytes) {
      const int count = cover(&lanes.places[lane], row_bytes, starts.data());
      const std::span own = std::span(starts).first(plan.windows);
      std::ranges::fill(own.subspan(count), own[count - 1]);
      write_picks(&lanes.places[lane], own, table + lane);
      plan.starts.insert(plan.starts.end(), own.begin(), own.end());
    }
  }
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

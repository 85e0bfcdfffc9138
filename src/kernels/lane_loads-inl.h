// How the steps of the interpreter read a tensor's bytes. A file includes this once for each
// instruction set, so it has no guard.
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE::loads {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_group> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr int width = hn::MaxLanes(df);

// Gather instructions beat scalar loads on Intel's cores since 2021, which are those with
// AVX-VNNI. On AMD's and on older ones they are no faster, or much slower.
HWY_INLINE bool gathers_pay() {
#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

HWY_INLINE std::uint32_t word_at(const void* place) {
  std::uint32_t word;
  std::memcpy(&word, place, sizeof word);
  return word;
}

// Values are moved as integers, of which a core can load and store more in a cycle.
template <typename Fetch>
HWY_INLINE void each_lane_of_group(int group, float* out, Fetch fetch) {
  HWY_UNROLL(8)
  for (int lane = 0; lane < lane_group; ++lane) {
    const std::uint32_t word = fetch(group + lane);
    std::memcpy(out + group + lane, &word, sizeof word);
  }
}

// Where a step's element lies in each lane.
class Places {
 public:
  HWY_INLINE Places(const Step& step, const Frame& frame, const float* workspace)
      : bytes_(reinterpret_cast<const std::uint8_t*>(frame.tensors[step.tensor]) + step.offset),
        addresses_(workspace + step.a.place),
        may_adjoin_(step.may_adjoin) {}

  HWY_INLINE const std::uint8_t* operator[](int lane) const {
    return bytes_ + word_at(addresses_ + lane);
  }

  HWY_INLINE auto addresses(int lane) const {
    return hn::BitCast(di, hn::LoadU(df, addresses_ + lane));
  }

  // How many lanes from `first` on, in whole groups and up to `end`, have elements that follow one
  // another in memory. An element has 2^Shift bytes.
  template <int Shift>
  HWY_INLINE int adjoining(int first, int end) const {
    if (!may_adjoin_) return 0;
    const auto start = hn::Set(di, static_cast<std::int32_t>(word_at(addresses_ + first)));
    auto expected = hn::Add(start, hn::ShiftLeft<Shift>(hn::Iota(di, 0)));
    int lane = first;
    for (; lane < end && hn::AllTrue(di, hn::Eq(addresses(lane), expected)); lane += width) {
      expected = hn::Add(expected, hn::Set(di, width << Shift));
    }
    return (lane - first) & -lane_group;
  }

  HWY_INLINE auto gather_words(int lane) const {
    return hn::GatherOffset(di, reinterpret_cast<const std::int32_t*>(bytes_), addresses(lane));
  }

 private:
  const std::uint8_t* bytes_;
  const float* addresses_;
  bool may_adjoin_;
};

HWY_INLINE void fetch_word(const Step& step, const Frame& frame, int lanes, float* workspace) {
  const Places places(step, frame, workspace);
  float* out = workspace + step.out;
  for (int group = 0; group < lanes;) {
    const int count = places.adjoining<2>(group, lanes);
    const std::uint8_t* bytes = places[group];
    if (count == 0) {
      each_lane_of_group(group, out, [=](int lane) HWY_ATTR { return word_at(places[lane]); });
    }
    for (int lane = 0; lane < count; lane += width, bytes += width * sizeof(float)) {
      const auto words = hn::LoadU(hn::Repartition<std::uint8_t, decltype(df)>(), bytes);
      hn::StoreU(hn::BitCast(df, words), df, out + group + lane);
    }
    group += std::max(count, lane_group);
  }
}

HWY_INLINE void append_byte(const Step& step, const Frame& frame, int lanes, float* workspace) {
  const Places places(step, frame, workspace);
  const float* high = workspace + step.b.place;
  const int mask = step.b.lane_mask;
  for (int group = 0; group < lanes; group += lane_group) {
    each_lane_of_group(group, workspace + step.out, [=](int lane) HWY_ATTR {
      return word_at(high + (lane & mask)) << 8 | *places[lane];
    });
  }
}

}  // namespace amble::kernels::HWY_NAMESPACE::loads
HWY_AFTER_NAMESPACE();

#include "kernels/scan.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint8_t, scan_width> d;
constexpr int width = hn::MaxLanes(d);
using Vector = hn::Vec<decltype(d)>;

constexpr hn::Full128<std::uint8_t> d16;
constexpr int run_width = 16;

// Not zero in the lanes where a byte hits at any of the places. Several places share each load of
// a chunk's limits, since the least distance from `first` decides.
template <typename... Places>
HWY_INLINE Vector hits_at(std::span<const ScanChunk> chunks, int lane, Places... places) {
  Vector hits = hn::Zero(d);
  for (const ScanChunk& chunk : chunks) {
    const Vector first = hn::Load(d, chunk.first.data() + lane);
    Vector least = hn::Set(d, 255);
    ((least = hn::Min(least, hn::Sub(hn::LoadU(d, places + chunk.offset + lane), first))), ...);
    hits = hn::Or(hits, hn::SaturatedSub(hn::Load(d, chunk.count.data() + lane), least));
  }
  return hits;
}

// A bit for each lane.
template <typename... Places>
HWY_INLINE std::uint32_t lanes_at(std::span<const ScanChunk> chunks, Places... places) {
  std::uint32_t lanes = 0;
  for (int lane = 0; lane < scan_width; lane += width) {
    lanes |= hn::BitsFromMask(d, hn::Ne(hits_at(chunks, lane, places...), hn::Zero(d))) << lane;
  }
  return lanes;
}

HWY_INLINE auto ranks(const std::uint8_t* codes, std::uint8_t flip) {
  return hn::Xor(hn::LoadU(d16, codes), hn::Set(d16, flip));
}

}  // namespace

std::size_t scan_bytes(const std::byte* bytes, std::span<const std::int32_t> places,
                       std::span<const ScanChunk> chunks, ScanHit* hits) {
  const auto* codes = reinterpret_cast<const std::uint8_t*>(bytes);
  std::size_t found = 0;
  const auto scan_singly = [&](std::size_t first, std::size_t end) HWY_ATTR {
    for (std::size_t i = first; i < end; ++i) {
      hits[found] = {static_cast<std::int32_t>(i), lanes_at(chunks, codes + places[i])};
      found += hits[found].lanes != 0 ? 1 : 0;
    }
  };
  std::size_t i = 0;
  for (; i + 4 <= places.size(); i += 4) {
    const std::int32_t* four = &places[i];
    const std::uint32_t any =
        lanes_at(chunks, codes + four[0], codes + four[1], codes + four[2], codes + four[3]);
    if (HWY_UNLIKELY(any != 0)) scan_singly(i, i + 4);
  }
  scan_singly(i, places.size());
  return found;
}

std::uint8_t highest_rank(const std::byte* row, std::span<const CodeRun> runs, std::uint8_t flip) {
  auto highest = hn::Zero(d16);
  std::uint8_t highest_single = 0;
  for (const CodeRun& run : runs) {
    const auto* codes = reinterpret_cast<const std::uint8_t*>(row) + run.offset;
    if (run.length < run_width) {
      for (int i = 0; i < run.length; ++i) {
        highest_single = std::max<std::uint8_t>(highest_single, codes[i] ^ flip);
      }
      continue;
    }
    for (int i = 0; i < run.length; i += run_width) {
      highest = hn::Max(highest, ranks(codes + std::min(i, run.length - run_width), flip));
    }
  }
  return std::max(highest_single, hn::ReduceMax(d16, highest));
}

std::size_t columns_from_rank(const std::byte* row, std::span<const CodeRun> runs,
                              std::uint8_t flip, std::uint8_t lowest,
                              std::span<std::int32_t> columns) {
  std::size_t found = 0;
  for (const CodeRun& run : runs) {
    const auto* codes = reinterpret_cast<const std::uint8_t*>(row) + run.offset;
    const int step = run.length < run_width ? 1 : run_width;
    for (int i = 0; i < run.length; i += step) {
      const int start = std::min(i, run.length - step);
      std::uint64_t passing = (codes[i] ^ flip) >= lowest ? 1 : 0;
      if (step == run_width) {
        const auto passes = hn::Ge(ranks(codes + start, flip), hn::Set(d16, lowest));
        passing = hn::BitsFromMask(d16, passes) >> (i - start);
      }
      for (; passing != 0; passing &= passing - 1) {
        columns[found++] = run.first_column + i + std::countr_zero(passing);
        if (found == columns.size()) return found;
      }
    }
  }
  return found;
}

}  // namespace amble::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble {

HWY_EXPORT(scan_bytes);
HWY_EXPORT(highest_rank);
HWY_EXPORT(columns_from_rank);

std::size_t scan_bytes(const std::byte* bytes, std::span<const std::int32_t> places,
                       std::span<const ScanChunk> chunks, ScanHit* hits) {
  return HWY_DYNAMIC_DISPATCH(scan_bytes)(bytes, places, chunks, hits);
}

std::uint8_t highest_rank(const std::byte* row, std::span<const CodeRun> runs, std::uint8_t flip) {
  return HWY_DYNAMIC_DISPATCH(highest_rank)(row, runs, flip);
}

std::size_t columns_from_rank(const std::byte* row, std::span<const CodeRun> runs,
                              std::uint8_t flip, std::uint8_t lowest,
                              std::span<std::int32_t> columns) {
  return HWY_DYNAMIC_DISPATCH(columns_from_rank)(row, runs, flip, lowest, columns);
}

}  // namespace amble
#endif

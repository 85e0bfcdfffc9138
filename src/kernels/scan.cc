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

// Not zero where a byte hits.
HWY_INLINE Vector hit(const std::uint8_t* bytes, Vector first, Vector count) {
  return hn::SaturatedSub(count, hn::Sub(hn::LoadU(d, bytes), first));
}

HWY_INLINE std::uint32_t bits(Vector hits) {
  return hn::BitsFromMask(d, hn::Ne(hits, hn::Zero(d)));
}

// Four places share each load of a chunk's limits, and one test for the usual case of no hit.
HWY_INLINE bool scan_four(const std::uint8_t* bytes, const std::int32_t* places,
                          std::span<const ScanChunk> chunks, std::array<std::uint32_t, 4>& lanes) {
  bool any = false;
  for (int lane = 0; lane < scan_width; lane += width) {
    const std::uint8_t* place0 = bytes + places[0] + lane;
    const std::uint8_t* place1 = bytes + places[1] + lane;
    const std::uint8_t* place2 = bytes + places[2] + lane;
    const std::uint8_t* place3 = bytes + places[3] + lane;
    Vector hits0 = hn::Zero(d);
    Vector hits1 = hits0;
    Vector hits2 = hits0;
    Vector hits3 = hits0;
    for (const ScanChunk& chunk : chunks) {
      const Vector first = hn::LoadU(d, chunk.first.data() + lane);
      const Vector count = hn::LoadU(d, chunk.count.data() + lane);
      hits0 = hn::Or(hits0, hit(place0 + chunk.offset, first, count));
      hits1 = hn::Or(hits1, hit(place1 + chunk.offset, first, count));
      hits2 = hn::Or(hits2, hit(place2 + chunk.offset, first, count));
      hits3 = hn::Or(hits3, hit(place3 + chunk.offset, first, count));
    }
    const Vector all = hn::Or(hn::Or(hits0, hits1), hn::Or(hits2, hits3));
    if (HWY_LIKELY(hn::AllTrue(d, hn::Eq(all, hn::Zero(d))))) continue;
    any = true;
    lanes[0] |= bits(hits0) << lane;
    lanes[1] |= bits(hits1) << lane;
    lanes[2] |= bits(hits2) << lane;
    lanes[3] |= bits(hits3) << lane;
  }
  return any;
}

HWY_INLINE auto ranks(const std::uint8_t* codes, std::uint8_t flip) {
  return hn::Xor(hn::LoadU(d16, codes), hn::Set(d16, flip));
}

}  // namespace

std::size_t scan_bytes(const std::byte* bytes, std::span<const std::int32_t> places,
                       std::span<const ScanChunk> chunks, ScanHit* hits) {
  const auto* codes = reinterpret_cast<const std::uint8_t*>(bytes);
  std::size_t found = 0;
  const auto scan = [&](const std::int32_t* four, std::size_t first, std::size_t count) HWY_ATTR {
    std::array<std::uint32_t, 4> lanes = {};
    if (!scan_four(codes, four, chunks, lanes)) return;
    for (std::size_t i = 0; i < count; ++i) {
      hits[found] = {static_cast<std::int32_t>(first + i), lanes[i]};
      found += lanes[i] != 0 ? 1 : 0;
    }
  };
  std::array<std::int32_t, 4> last_places = {};
  for (std::size_t first = 0; first < places.size(); first += 4) {
    const std::size_t count = std::min<std::size_t>(4, places.size() - first);
    const std::int32_t* four = &places[first];
    if (HWY_UNLIKELY(count < 4)) {
      last_places.fill(places.back());
      std::copy_n(four, count, last_places.begin());
      four = last_places.data();
    }
    scan(four, first, count);
  }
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

#include "kernels/scan.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint8_t, scan_width> d;
constexpr hn::RebindToSigned<decltype(d)> d_signed;
constexpr int width = hn::MaxLanes(d);
using Vector = hn::Vec<decltype(d)>;

// Places are tested in groups, and only a group with a hit is then tested place by place.
constexpr int group_size = 8;

// Of two vectors of bytes, keeps in each lane one that hits if either does.
template <RangeEnd End>
HWY_INLINE Vector likelier(Vector a, Vector b) {
  if constexpr (End == RangeEnd::highest_signed) {
    return hn::BitCast(d, hn::Max(hn::BitCast(d_signed, a), hn::BitCast(d_signed, b)));
  } else {
    return hn::Max(a, b);
  }
}

// Not zero in the lanes that hit.
HWY_INLINE Vector hits_in(Vector bytes, const ScanChunk& chunk, int lane) {
  const Vector distance = hn::Sub(bytes, hn::Load(d, chunk.first.data() + lane));
  return hn::SaturatedSub(hn::Load(d, chunk.count.data() + lane), distance);
}

// The same for the chunk's bytes at any of the places.
template <RangeEnd End, std::size_t Count>
HWY_INLINE Vector chunk_hits(const ScanChunk& chunk, int lane,
                             const std::array<const std::uint8_t*, Count>& places) {
  const std::ptrdiff_t offset = chunk.offset + lane;
  if constexpr (End == RangeEnd::anywhere) {
    const Vector first = hn::Load(d, chunk.first.data() + lane);
    Vector distance = hn::Set(d, 255);
    HWY_UNROLL(8)
    for (const std::uint8_t* place : places) {
      distance = hn::Min(distance, hn::Sub(hn::LoadU(d, place + offset), first));
    }
    return hn::SaturatedSub(hn::Load(d, chunk.count.data() + lane), distance);
  } else {
    Vector highest = hn::LoadU(d, places[0] + offset);
    HWY_UNROLL(8)
    for (std::size_t i = 1; i < Count; ++i) {
      highest = likelier<End>(highest, hn::LoadU(d, places[i] + offset));
    }
    return hits_in(highest, chunk, lane);
  }
}

// A bit for each lane in which a byte of any chunk hits at any of the places.
template <RangeEnd End, std::size_t Count>
HWY_INLINE std::uint32_t lanes_at(std::span<const ScanChunk> chunks,
                                  const std::array<const std::uint8_t*, Count>& places) {
  std::uint32_t lanes = 0;
  for (int lane = 0; lane < scan_width; lane += width) {
    Vector hits = hn::Zero(d);
    for (const ScanChunk& chunk : chunks) hits = hn::Or(hits, chunk_hits<End>(chunk, lane, places));
    lanes |= hn::BitsFromMask(d, hn::Ne(hits, hn::Zero(d))) << lane;
  }
  return lanes;
}

// Returns the end of the hits that it wrote.
HWY_NOINLINE ScanHit* scan_singly(const std::uint8_t* codes, const Scan& scan, std::size_t first,
                                  std::size_t end, ScanHit* hits) {
  const std::span<const ScanChunk> chunks = scan.chunks;
  for (std::size_t i = first; i < end; ++i) {
    const std::int32_t place = scan.stride > 0 ? scan.places[0] + i * scan.stride : scan.places[i];
    const std::uint32_t lanes = lanes_at<RangeEnd::anywhere>(chunks, std::array{codes + place});
    *hits = {static_cast<std::int32_t>(i), lanes};
    hits += lanes != 0 ? 1 : 0;
  }
  return hits;
}

template <RangeEnd End>
HWY_INLINE bool any_listed(const std::uint8_t* codes, const Scan& scan, std::size_t first) {
  std::array<const std::uint8_t*, group_size> group;
  HWY_UNROLL(8)
  for (std::size_t k = 0; k < group_size; ++k) group[k] = codes + scan.places[first + k];
  return lanes_at<End>(scan.chunks, group) != 0;
}

template <RangeEnd End>
HWY_NOINLINE ScanHit* scan_listed(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  const Scan own = scan;
  std::size_t i = 0;
  for (; i + group_size <= own.places.size(); i += group_size) {
    if (HWY_LIKELY(!any_listed<End>(codes, own, i))) continue;
    hits = scan_singly(codes, scan, i, i + group_size, hits);
  }
  return scan_singly(codes, scan, i, own.places.size(), hits);
}

// For evenly spaced places that are each one short run of bytes, as channels-last rows are. It
// reads nothing but those bytes, and reads them in order.
template <RangeEnd End, int Chunks>
HWY_NOINLINE ScanHit* scan_rows(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  constexpr int vectors = Chunks * scan_width / width;
  const ScanChunk* chunks = scan.chunks.data();
  const std::size_t count = scan.places.size();
  const std::ptrdiff_t stride = scan.stride;
  const std::uint8_t* first_row = codes + scan.places[0] + chunks[0].offset;
  std::size_t i = 0;
  for (; i + group_size <= count; i += group_size) {
    const std::uint8_t* row = first_row + i * stride;
    Vector highest[vectors];
    HWY_UNROLL(8)
    for (int v = 0; v < vectors; ++v) highest[v] = hn::LoadU(d, row + v * width);
    HWY_UNROLL(8)
    for (int k = 1; k < group_size; ++k) {
      row += stride;
      HWY_UNROLL(8)
      for (int v = 0; v < vectors; ++v) {
        highest[v] = likelier<End>(highest[v], hn::LoadU(d, row + v * width));
      }
    }
    Vector any = hn::Zero(d);
    HWY_UNROLL(8)
    for (int v = 0; v < vectors; ++v) {
      any =
          hn::Or(any, hits_in(highest[v], chunks[v * width / scan_width], v * width % scan_width));
    }
    if (HWY_LIKELY(hn::AllTrue(d, hn::Eq(any, hn::Zero(d))))) continue;
    hits = scan_singly(codes, scan, i, i + group_size, hits);
  }
  return scan_singly(codes, scan, i, count, hits);
}

template <RangeEnd End>
ScanHit* scan_up_to_highest(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  const auto apart = [](const ScanChunk& a, const ScanChunk& b) {
    return b.offset != a.offset + scan_width;
  };
  if (scan.stride > 0 && std::ranges::adjacent_find(scan.chunks, apart) == scan.chunks.end()) {
    if (scan.chunks.size() == 1) return scan_rows<End, 1>(codes, scan, hits);
    if (scan.chunks.size() == 2) return scan_rows<End, 2>(codes, scan, hits);
    if (scan.chunks.size() == 3) return scan_rows<End, 3>(codes, scan, hits);
    if (scan.chunks.size() == 4) return scan_rows<End, 4>(codes, scan, hits);
  }
  return scan_listed<End>(codes, scan, hits);
}

}  // namespace

std::size_t scan_bytes(const std::byte* bytes, const Scan& scan, ScanHit* hits) {
  const auto* codes = reinterpret_cast<const std::uint8_t*>(bytes);
  switch (scan.end) {
    case RangeEnd::highest_signed:
      return scan_up_to_highest<RangeEnd::highest_signed>(codes, scan, hits) - hits;
    case RangeEnd::highest_unsigned:
      return scan_up_to_highest<RangeEnd::highest_unsigned>(codes, scan, hits) - hits;
    default:
      return scan_listed<RangeEnd::anywhere>(codes, scan, hits) - hits;
  }
}

}  // namespace amble::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble {
namespace {

bool all_end_at(std::span<const ScanChunk> chunks, int last) {
  for (const ScanChunk& chunk : chunks) {
    for (int lane = 0; lane < scan_width; ++lane) {
      const int count = chunk.count[lane];
      if (count > 0 && (chunk.first[lane] + count - 1) % 256 != last) return false;
    }
  }
  return true;
}

}  // namespace

RangeEnd range_end(std::span<const ScanChunk> chunks) {
  if (all_end_at(chunks, 0x7f)) return RangeEnd::highest_signed;
  return all_end_at(chunks, 0xff) ? RangeEnd::highest_unsigned : RangeEnd::anywhere;
}

std::int32_t even_stride(std::span<const std::int32_t> places) {
  if (places.size() < 2) return 0;
  const std::int32_t stride = std::max(places[1] - places[0], 0);
  const auto uneven = [&](std::int32_t place, std::int32_t next) { return next - place != stride; };
  return std::ranges::adjacent_find(places, uneven) == places.end() ? stride : 0;
}

HWY_EXPORT(scan_bytes);

std::size_t scan_bytes(const std::byte* bytes, const Scan& scan, ScanHit* hits) {
  return HWY_DYNAMIC_DISPATCH(scan_bytes)(bytes, scan, hits);
}

}  // namespace amble
#endif

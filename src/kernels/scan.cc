#include "kernels/scan.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint8_t, scan_width> d;
constexpr hn::RebindToSigned<decltype(d)> d_signed;
constexpr hn::Repartition<std::uint32_t, decltype(d)> d_words;
constexpr int width = hn::MaxLanes(d);
using Vector = hn::Vec<decltype(d)>;

// Places are tested in groups, and only a group with a hit is then tested place by place.
constexpr int group_size = 8;
constexpr std::size_t planes_at_once = 4;

// Of two vectors of bytes, keeps in each lane one that hits if either does.
template <ScanKind Kind>
HWY_INLINE Vector likelier(Vector a, Vector b) {
  if constexpr (Kind == ScanKind::to_highest_signed) {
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

// The least distance from `first` decides whether any of the places hits.
template <typename D, std::size_t Count>
HWY_INLINE hn::Vec<D> least_distance(D tag, const ScanChunk& chunk, int lane,
                                     const std::array<const std::uint8_t*, Count>& places) {
  const auto first = hn::BitCast(tag, hn::Load(d, chunk.first.data() + lane));
  auto least = hn::Set(tag, hwy::LimitsMax<hn::TFromD<D>>());
  HWY_UNROLL(8)
  for (const std::uint8_t* place : places) {
    const auto codes = hn::BitCast(tag, hn::LoadU(d, place + chunk.offset + lane));
    least = hn::Min(least, hn::Sub(codes, first));
  }
  return least;
}

// Not zero in the lanes where the chunk hits at any of the places.
template <ScanKind Kind, std::size_t Count>
HWY_INLINE Vector chunk_hits(const ScanChunk& chunk, int lane,
                             const std::array<const std::uint8_t*, Count>& places) {
  const Vector count = hn::Load(d, chunk.count.data() + lane);
  if constexpr (Kind == ScanKind::bytes) {
    return hn::SaturatedSub(count, least_distance(d, chunk, lane, places));
  } else if constexpr (Kind == ScanKind::words) {
    const auto distance = least_distance(d_words, chunk, lane, places);
    return hn::BitCast(d, hn::VecFromMask(d_words, hn::Lt(distance, hn::BitCast(d_words, count))));
  } else {
    const std::ptrdiff_t offset = chunk.offset + lane;
    Vector highest = hn::LoadU(d, places[0] + offset);
    HWY_UNROLL(8)
    for (std::size_t i = 1; i < Count; ++i) {
      highest = likelier<Kind>(highest, hn::LoadU(d, places[i] + offset));
    }
    return hits_in(highest, chunk, lane);
  }
}

HWY_INLINE std::uint32_t set_lanes(Vector bytes) {
  return hn::BitsFromMask(d, hn::Ne(bytes, hn::Zero(d)));
}

// A bit for each lane in which a byte of any chunk hits at any of the places.
template <ScanKind Kind, std::size_t Count>
HWY_INLINE std::uint32_t lanes_at(std::span<const ScanChunk> chunks,
                                  const std::array<const std::uint8_t*, Count>& places) {
  std::uint32_t lanes = 0;
  for (int lane = 0; lane < scan_width; lane += width) {
    Vector hits = hn::Zero(d);
    for (const ScanChunk& chunk : chunks) {
      hits = hn::Or(hits, chunk_hits<Kind>(chunk, lane, places));
    }
    lanes |= set_lanes(hits) << lane;
  }
  return lanes;
}

// Returns the end of the hits that it wrote.
template <ScanKind Kind>
HWY_NOINLINE ScanHit* scan_singly(const std::uint8_t* codes, const Scan& scan, std::size_t first,
                                  std::size_t end, ScanHit* hits) {
  const std::span<const ScanChunk> chunks = scan.chunks;
  for (std::size_t i = first; i < end; ++i) {
    const std::int32_t place = scan.stride > 0 ? scan.places[0] + i * scan.stride : scan.places[i];
    const std::uint32_t lanes = lanes_at<Kind>(chunks, std::array{codes + place});
    *hits = {static_cast<std::int32_t>(i), lanes};
    hits += lanes != 0 ? 1 : 0;
  }
  return hits;
}

template <ScanKind Kind>
HWY_INLINE bool any_listed(const std::uint8_t* codes, const Scan& scan, std::size_t first) {
  std::array<const std::uint8_t*, group_size> group;
  HWY_UNROLL(8)
  for (std::size_t k = 0; k < group_size; ++k) group[k] = codes + scan.places[first + k];
  return lanes_at<Kind>(scan.chunks, group) != 0;
}

template <ScanKind Kind>
HWY_NOINLINE ScanHit* scan_listed(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  const Scan own = scan;
  std::size_t i = 0;
  for (; i + group_size <= own.places.size(); i += group_size) {
    if (HWY_LIKELY(!any_listed<Kind>(codes, own, i))) continue;
    hits = scan_singly<Kind>(codes, scan, i, i + group_size, hits);
  }
  return scan_singly<Kind>(codes, scan, i, own.places.size(), hits);
}

template <ScanKind Kind, int Chunks>
HWY_INLINE bool any_row(const std::uint8_t* row, std::ptrdiff_t stride, const ScanChunk* chunks) {
  constexpr int vectors = Chunks * scan_width / width;
  constexpr std::uint8_t lowest = Kind == ScanKind::to_highest_signed ? 0x80 : 0;
  Vector highest[vectors];
  HWY_UNROLL(8)
  for (int v = 0; v < vectors; ++v) highest[v] = hn::Set(d, lowest);
  const auto add_row = [&](const std::uint8_t* bytes) HWY_ATTR {
    HWY_UNROLL(8)
    for (int v = 0; v < vectors; ++v) {
      highest[v] = likelier<Kind>(highest[v], hn::LoadU(d, bytes + std::ptrdiff_t{v} * width));
    }
  };
  if (Chunks == 1 && stride == scan_width) {
    HWY_UNROLL(8)
    for (std::ptrdiff_t k = 0; k < group_size; ++k) add_row(row + k * scan_width);
  } else {
    // Few load instructions, each with one stride, are what a processor's prefetcher can follow.
    HWY_UNROLL(2)
    for (int k = 0; k < group_size; ++k) add_row(row + k * stride);
  }
  Vector any = hn::Zero(d);
  HWY_UNROLL(8)
  for (int v = 0; v < vectors; ++v) {
    any = hn::Or(any, hits_in(highest[v], chunks[v * width / scan_width], v * width % scan_width));
  }
  return !hn::AllTrue(d, hn::Eq(any, hn::Zero(d)));
}

// For evenly spaced places that are each one short run of bytes, as channels-last rows are. It
// reads nothing but those bytes, and reads them in order. Groups with a hit are only noted at
// first, since a mispredicted branch would stop the reads that are under way.
template <ScanKind Kind, int Chunks>
HWY_NOINLINE ScanHit* scan_rows(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  constexpr std::size_t block = std::size_t{256} * group_size;
  const ScanChunk* chunks = scan.chunks.data();
  const std::size_t whole = scan.places.size() / group_size * group_size;
  const std::ptrdiff_t stride = scan.stride;
  const std::uint8_t* first_row = codes + scan.places[0] + chunks[0].offset;
  std::uint32_t noted[block / group_size];
  for (std::size_t first = 0; first < whole; first += block) {
    std::size_t count = 0;
    for (std::size_t i = first; i < std::min(first + block, whole); i += group_size) {
      noted[count] = i;
      count += any_row<Kind, Chunks>(first_row + i * stride, stride, chunks) ? 1 : 0;
    }
    for (const std::size_t i : std::span(noted, count)) {
      hits = scan_singly<Kind>(codes, scan, i, i + group_size, hits);
    }
  }
  return scan_singly<Kind>(codes, scan, whole, scan.places.size(), hits);
}

// Adds the hits of a few chunks to `found`, which has a byte for each of the bytes at `first`.
template <ScanKind Kind>
HWY_INLINE void add_hits(const std::array<ScanChunk, planes_at_once>& chunks,
                         const std::uint8_t* first, std::span<std::uint8_t> found) {
  for (std::size_t i = 0; i < found.size(); i += scan_width) {
    HWY_UNROLL(2)
    for (int lane = 0; lane < scan_width; lane += width) {
      Vector hits = hn::Load(d, &found[i + lane]);
      HWY_UNROLL(4)
      for (const ScanChunk& chunk : chunks) {
        hits = hn::Or(hits, chunk_hits<Kind>(chunk, lane, std::array{first + i}));
      }
      hn::Store(hits, d, &found[i + lane]);
    }
  }
}

// For places that adjoin and many chunks, as channels-first planes are. It reads long runs of a
// few planes at a time, since a processor reads ahead in only so many.
template <ScanKind Kind>
HWY_NOINLINE ScanHit* scan_planes(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  constexpr std::size_t block = 256;
  alignas(scan_width) std::uint8_t storage[block * scan_width];
  for (std::size_t first = 0; first < scan.places.size(); first += block) {
    const std::size_t count = std::min(block, scan.places.size() - first);
    const std::span found(storage, count * scan_width);
    std::ranges::fill(found, 0);
    for (std::size_t next = 0; next < scan.chunks.size(); next += planes_at_once) {
      std::array<ScanChunk, planes_at_once> chunks;
      std::ranges::copy_n(&scan.chunks[std::min(next, scan.chunks.size() - planes_at_once)],
                          planes_at_once, chunks.begin());
      add_hits<Kind>(chunks, codes + scan.places[first], found);
    }
    for (std::size_t i = 0; i < count; ++i) {
      std::uint32_t lanes = 0;
      for (int lane = 0; lane < scan_width; lane += width) {
        lanes |= set_lanes(hn::Load(d, &found[i * scan_width + lane])) << lane;
      }
      *hits = {static_cast<std::int32_t>(first + i), lanes};
      hits += lanes != 0 ? 1 : 0;
    }
  }
  return hits;
}

// The same where all planes have one range, which ends at the highest code. Only each byte's
// highest code over the planes is then tested.
template <ScanKind Kind>
HWY_NOINLINE ScanHit* scan_equal_planes(const std::uint8_t* codes, const Scan& scan,
                                        ScanHit* hits) {
  constexpr std::size_t block = 256;
  constexpr std::size_t together = 2 * planes_at_once;
  alignas(scan_width) std::uint8_t highest[block * scan_width];
  for (std::size_t first = 0; first < scan.places.size(); first += block) {
    const std::size_t count = std::min(block, scan.places.size() - first);
    const std::uint8_t* start = codes + scan.places[first];
    const std::uint8_t* so_far = start + scan.chunks[0].offset;
    for (std::size_t next = 0; next < scan.chunks.size(); next += together, so_far = highest) {
      const ScanChunk* chunks = &scan.chunks[std::min(next, scan.chunks.size() - together)];
      std::array<const std::uint8_t*, together> planes;
      for (std::size_t k = 0; k < together; ++k) planes[k] = start + chunks[k].offset;
      for (std::size_t i = 0; i < count * scan_width; i += width) {
        Vector bytes = hn::LoadU(d, so_far + i);
        HWY_UNROLL(8)
        for (const std::uint8_t* plane : planes) {
          bytes = likelier<Kind>(bytes, hn::LoadU(d, plane + i));
        }
        hn::Store(bytes, d, highest + i);
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      std::uint32_t lanes = 0;
      for (int lane = 0; lane < scan_width; lane += width) {
        const Vector bytes = hn::Load(d, &highest[i * scan_width + lane]);
        lanes |= set_lanes(hits_in(bytes, scan.chunks[0], lane)) << lane;
      }
      *hits = {static_cast<std::int32_t>(first + i), lanes};
      hits += lanes != 0 ? 1 : 0;
    }
  }
  return hits;
}

bool has_many_planes(const Scan& scan) {
  return scan.stride == scan_width && scan.chunks.size() > 2 * planes_at_once;
}

template <ScanKind Kind>
ScanHit* scan_any(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  return has_many_planes(scan) ? scan_planes<Kind>(codes, scan, hits)
                               : scan_listed<Kind>(codes, scan, hits);
}

template <ScanKind Kind>
ScanHit* scan_up_to_highest(const std::uint8_t* codes, const Scan& scan, ScanHit* hits) {
  const auto apart = [](const ScanChunk& a, const ScanChunk& b) {
    return b.offset != a.offset + scan_width;
  };
  if (scan.stride > 0 && std::ranges::adjacent_find(scan.chunks, apart) == scan.chunks.end()) {
    if (scan.chunks.size() == 1) return scan_rows<Kind, 1>(codes, scan, hits);
    if (scan.chunks.size() == 2) return scan_rows<Kind, 2>(codes, scan, hits);
    if (scan.chunks.size() == 3) return scan_rows<Kind, 3>(codes, scan, hits);
    if (scan.chunks.size() == 4) return scan_rows<Kind, 4>(codes, scan, hits);
  }
  const auto like_the_first = [&](const ScanChunk& chunk) {
    return chunk.first == scan.chunks[0].first && chunk.count == scan.chunks[0].count;
  };
  if (has_many_planes(scan) && std::ranges::all_of(scan.chunks, like_the_first)) {
    return scan_equal_planes<Kind>(codes, scan, hits);
  }
  return scan_any<Kind>(codes, scan, hits);
}

}  // namespace

std::size_t scan_bytes(const std::byte* bytes, const Scan& scan, ScanHit* hits) {
  const auto* codes = reinterpret_cast<const std::uint8_t*>(bytes);
  switch (scan.kind) {
    case ScanKind::to_highest_signed:
      return scan_up_to_highest<ScanKind::to_highest_signed>(codes, scan, hits) - hits;
    case ScanKind::to_highest_unsigned:
      return scan_up_to_highest<ScanKind::to_highest_unsigned>(codes, scan, hits) - hits;
    case ScanKind::words:
      return scan_any<ScanKind::words>(codes, scan, hits) - hits;
    default:
      return scan_any<ScanKind::bytes>(codes, scan, hits) - hits;
  }
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {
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

ScanKind quickest_kind(std::span<const ScanChunk> chunks) {
  if (all_end_at(chunks, 0x7f)) return ScanKind::to_highest_signed;
  return all_end_at(chunks, 0xff) ? ScanKind::to_highest_unsigned : ScanKind::bytes;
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

}  // namespace amble::kernels
#endif

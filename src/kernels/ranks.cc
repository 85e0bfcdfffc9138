#include "kernels/ranks.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ranks.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::Full128<std::uint8_t> d;
constexpr int width = 16;

HWY_INLINE const std::uint8_t* codes_of(const std::byte* row, const CodeRun& run) {
  return reinterpret_cast<const std::uint8_t*>(row) + run.offset;
}

HWY_INLINE auto ranks(const std::uint8_t* codes, std::uint8_t flip) {
  return hn::Xor(hn::LoadU(d, codes), hn::Set(d, flip));
}

HWY_INLINE std::uint8_t highest_rank(const std::byte* row, RowCodes all) {
  auto highest = hn::Zero(d);
  std::uint8_t highest_single = 0;
  for (const CodeRun& run : all.runs) {
    const std::uint8_t* codes = codes_of(row, run);
    if (run.length < width) {
      for (int i = 0; i < run.length; ++i) {
        highest_single = std::max<std::uint8_t>(highest_single, codes[i] ^ all.flip);
      }
      continue;
    }
    for (int i = 0; i < run.length; i += width) {
      highest = hn::Max(highest, ranks(codes + std::min(i, run.length - width), all.flip));
    }
  }
  return std::max(highest_single, hn::ReduceMax(d, highest));
}

// Calls `found` with each column whose rank is at least `lowest`, until it returns true.
template <typename Found>
HWY_INLINE void find_columns(const std::byte* row, RowCodes all, std::uint8_t lowest,
                             const Found& found) {
  for (const CodeRun& run : all.runs) {
    const std::uint8_t* codes = codes_of(row, run);
    if (run.length < width) {
      for (int i = 0; i < run.length; ++i) {
        if ((codes[i] ^ all.flip) >= lowest && found(run.first_column + i)) return;
      }
      continue;
    }
    for (int i = 0; i < run.length; i += width) {
      const int start = std::min(i, run.length - width);
      const auto passes = hn::Ge(ranks(codes + start, all.flip), hn::Set(d, lowest));
      std::uint64_t passing = hn::BitsFromMask(d, passes) >> (i - start);
      for (; passing != 0; passing &= passing - 1) {
        if (found(run.first_column + i + std::countr_zero(passing))) return;
      }
    }
  }
}

}  // namespace

void best_codes(std::span<const std::byte* const> rows, RowCodes codes,
                const std::array<std::uint8_t, 256>& lowest_equal, BestCode* best) {
  // Two loops, so that no row's search waits for its own maximum.
  for (std::size_t i = 0; i < rows.size(); ++i) best[i].rank = highest_rank(rows[i], codes);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    find_columns(rows[i], codes, lowest_equal[best[i].rank], [&](std::int32_t column) {
      best[i].column = column;
      return true;
    });
  }
}

void best_in_planes(const std::byte* window, std::span<const std::int32_t> offsets,
                    std::uint8_t flip, BestInWindow& best) {
  // Signed bytes, as x86 has no comparison of unsigned ones.
  constexpr hn::CappedTag<std::int8_t, plane_window> d_codes;
  constexpr hn::RebindToUnsigned<decltype(d_codes)> d_planes;
  const auto to_signed = hn::Set(d_codes, static_cast<std::int8_t>(flip ^ 0x80));
  for (int lane = 0; lane < plane_window; lane += hn::MaxLanes(d_codes)) {
    const auto* codes = reinterpret_cast<const std::int8_t*>(window) + lane;
    auto highest = hn::Set(d_codes, -128);
    auto winner = hn::Zero(d_planes);
    auto plane = hn::Zero(d_planes);
    HWY_UNROLL(4)
    for (const std::int32_t offset : offsets) {
      const auto own = hn::Xor(hn::LoadU(d_codes, codes + offset), to_signed);
      const auto wins = hn::RebindMask(d_planes, hn::Gt(own, highest));
      highest = hn::Max(highest, own);
      winner = hn::Max(winner, hn::IfThenElseZero(wins, plane));
      plane = hn::Add(plane, hn::Set(d_planes, 1));
    }
    hn::StoreU(hn::Xor(hn::BitCast(d_planes, highest), hn::Set(d_planes, 0x80)), d_planes,
               &best.ranks[lane]);
    hn::StoreU(winner, d_planes, &best.planes[lane]);
  }
}

std::size_t columns_from_rank(const std::byte* row, RowCodes codes, std::uint8_t lowest,
                              std::int32_t* columns) {
  std::size_t count = 0;
  find_columns(row, codes, lowest, [&](std::int32_t column) {
    columns[count++] = column;
    return false;
  });
  return count;
}

// A comparison that holds is a vector of -1.
void sorted_places(const FewKeys& keys, int count, std::array<std::int32_t, few_keys>& places) {
  const hn::ScalableTag<std::int32_t> di;
  for (int first = 0; first < count; first += hn::Lanes(di)) {
    const auto major = hn::LoadN(di, &keys.major[first], count - first);
    const auto minor = hn::LoadN(di, &keys.minor[first], count - first);
    auto lower_keys = hn::Zero(di);
    for (int other = 0; other < count; ++other) {
      const auto loses_ties = hn::VecFromMask(di, hn::Gt(minor, hn::Set(di, keys.minor[other])));
      const auto is_higher = hn::Gt(hn::Sub(major, loses_ties), hn::Set(di, keys.major[other]));
      lower_keys = hn::Sub(lower_keys, hn::VecFromMask(di, is_higher));
    }
    hn::StoreU(lower_keys, di, &places[first]);
  }
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(best_codes);
HWY_EXPORT(best_in_planes);
HWY_EXPORT(columns_from_rank);
HWY_EXPORT(sorted_places);

void best_codes(std::span<const std::byte* const> rows, RowCodes codes,
                const std::array<std::uint8_t, 256>& lowest_equal, BestCode* best) {
  HWY_DYNAMIC_DISPATCH(best_codes)(rows, codes, lowest_equal, best);
}

void best_in_planes(const std::byte* window, std::span<const std::int32_t> offsets,
                    std::uint8_t flip, BestInWindow& best) {
  HWY_DYNAMIC_DISPATCH(best_in_planes)(window, offsets, flip, best);
}

std::size_t columns_from_rank(const std::byte* row, RowCodes codes, std::uint8_t lowest,
                              std::int32_t* columns) {
  return HWY_DYNAMIC_DISPATCH(columns_from_rank)(row, codes, lowest, columns);
}

void sorted_places(const FewKeys& keys, int count, std::array<std::int32_t, few_keys>& places) {
  HWY_DYNAMIC_DISPATCH(sorted_places)(keys, count, places);
}

}  // namespace amble::kernels
#endif

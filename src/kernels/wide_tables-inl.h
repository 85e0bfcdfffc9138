// Look-ups of 64 codes at once, with the byte permutes of AVX-512 VBMI. tables.cc includes this for
// that instruction set alone, so it has no guard.
#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "kernels/tables.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE::wide {

namespace hn = hwy::HWY_NAMESPACE;
using loads::Places;

constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<std::int32_t> di;
constexpr hn::ScalableTag<std::uint16_t> d16;
constexpr hn::ScalableTag<std::uint8_t> d8;
constexpr int width = hn::MaxLanes(df);
using Codes = hn::Vec<decltype(d8)>;
using Floats = hn::Vec<decltype(df)>;
static_assert(hn::MaxLanes(d8) == lane_count);

// Transposes four rows of four.
alignas(64) constexpr std::int32_t across[width] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                    2, 6, 10, 14, 3, 7, 11, 15};

// In each block of 128 bits, result i has the values of the block's codes 4i to 4i + 3.
HWY_INLINE std::array<Floats, 4> values_of(Codes codes, const CodeTable& table) {
  const auto is_high = hn::TestBit(codes, hn::Set(d8, 0x80));
  const auto byte = [&](int i) HWY_ATTR {
    const auto half = [&](const std::uint8_t* entries) HWY_ATTR {
      return Codes{_mm512_permutex2var_epi8(hn::Load(d8, entries).raw, codes.raw,
                                            hn::Load(d8, entries + 64).raw)};
    };
    return hn::IfThenElse(is_high, half(&table.bytes[i][128]), half(table.bytes[i].data()));
  };
  const std::array<Codes, 4> bytes = {byte(0), byte(1), byte(2), byte(3)};
  const auto first_low = hn::ZipLower(d16, bytes[0], bytes[1]);
  const auto first_high = hn::ZipLower(d16, bytes[2], bytes[3]);
  const auto last_low = hn::ZipUpper(d16, bytes[0], bytes[1]);
  const auto last_high = hn::ZipUpper(d16, bytes[2], bytes[3]);
  return {hn::BitCast(df, hn::InterleaveLower(d16, first_low, first_high)),
          hn::BitCast(df, hn::InterleaveUpper(d16, first_low, first_high)),
          hn::BitCast(df, hn::InterleaveLower(d16, last_low, last_high)),
          hn::BitCast(df, hn::InterleaveUpper(d16, last_low, last_high))};
}

// A vector that was just stored in pieces is slow to load, so adjoining codes are read in place.
HWY_INLINE Codes codes_of(const Places& places, int lanes) {
  if (places.adjoining<0>(0, lanes) >= lanes) return hn::LoadN(d8, places[0], lanes);
  alignas(64) std::uint8_t collected[lane_count] = {};
  for (int group = 0; group < lanes; group += lane_group) {
    if (places.adjoining<0>(group, group + lane_group) > 0) {
      std::memcpy(collected + group, places[group], lane_group);
      continue;
    }
    HWY_UNROLL(8)
    for (int i = 0; i < lane_group; ++i) collected[group + i] = *places[group + i];
  }
  return hn::Load(d8, collected);
}

// This writes all lane_count lanes.
HWY_INLINE void look_up(const Places& places, const CodeTable& table, int lanes, float* out) {
  const auto words = hn::BitCast(di, codes_of(places, lanes));
  const auto ordered = hn::TableLookupLanes(words, hn::SetTableIndices(di, across));
  const std::array<Floats, 4> values = values_of(hn::BitCast(d8, ordered), table);
  HWY_UNROLL(4)
  for (std::ptrdiff_t i = 0; i < 4; ++i) hn::StoreU(values[i], df, out + i * width);
}

// For four codes that follow one another in each row. This may write one group past `lanes`.
HWY_INLINE void look_up_words(const Places& places, const CodeTable& table, int lanes,
                              const std::array<float*, 4>& outs) {
  alignas(16) static constexpr std::uint8_t by_code[16] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                           2, 6, 10, 14, 3, 7, 11, 15};
  const bool gathers = loads::gathers_pay();
  const auto words_from = [&](int lane) HWY_ATTR {
    if (gathers) return places.gather_words(lane);
    std::uint32_t words[lane_group];
    HWY_UNROLL(8)
    for (int i = 0; i < lane_group; ++i) words[i] = loads::word_at(places[lane + i]);
    return hn::BitCast(loads::di, hn::LoadU(hn::RebindToUnsigned<decltype(loads::di)>(), words));
  };
  for (int lane = 0; lane < lanes; lane += width) {
    const auto first = words_from(lane);
    const auto second = lane + lane_group < lanes ? words_from(lane + lane_group) : first;
    const Codes codes = hn::TableLookupBytes(hn::BitCast(d8, hn::Combine(di, second, first)),
                                             hn::LoadDup128(d8, by_code));
    const std::array<Floats, 4> values = values_of(codes, table);
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) hn::StoreU(values[i], df, outs[i] + lane);
  }
}

}  // namespace amble::kernels::HWY_NAMESPACE::wide
HWY_AFTER_NAMESPACE();

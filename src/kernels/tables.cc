#include "kernels/tables.h"

#include <algorithm>
#include <bit>

#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/tables.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/lane_loads-inl.h"
#if HWY_TARGET == HWY_AVX3_DL
#include "kernels/wide_tables-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using loads::df;
using loads::di;
using loads::Places;
using loads::width;
using loads::word_at;

HWY_INLINE const CodeTable& table_of(const Step& step) {
  return *static_cast<const CodeTable*>(step.data);
}

// All codes are read, then all values, and only then is anything stored. A compiler must assume
// that a store changes the codes, so in any other order an in-order core waits for every load.
template <typename CodeOf>
HWY_INLINE void look_up_group(const float* values, float* out, CodeOf code_of) {
  std::uint32_t words[lane_group];
  HWY_UNROLL(8)
  for (int i = 0; i < lane_group; ++i) words[i] = code_of(i);
  HWY_UNROLL(8)
  for (std::uint32_t& word : words) word = word_at(values + word);
  HWY_UNROLL(8)
  for (int i = 0; i < lane_group; ++i) std::memcpy(out + i, &words[i], sizeof(float));
}

// For `count` codes that follow one another.
HWY_INLINE void look_up_adjoining(const Step& step, const std::uint8_t* codes, int count,
                                  float* out) {
  const float* values = table_of(step).values.data();
  const auto bytes = [=](int lane) HWY_ATTR {
    return hn::PromoteTo(di, hn::LoadU(hn::Rebind<std::uint8_t, decltype(di)>(), codes + lane));
  };
  if (step.plain) {
    const auto flip = hn::Set(di, step.type == ElementType::int8 ? 0x80 : 0);
    const auto zero_point = hn::Set(df, step.zero_point);
    const auto scale = hn::Set(df, step.scale);
    for (int lane = 0; lane < count; lane += width) {
      const auto numbers = hn::ConvertTo(df, hn::Sub(hn::Xor(bytes(lane), flip), flip));
      hn::StoreU(hn::Mul(hn::Sub(numbers, zero_point), scale), df, out + lane);
    }
  } else if (loads::gathers_pay()) {
    for (int lane = 0; lane < count; lane += width) {
      hn::StoreU(hn::GatherIndex(df, values, bytes(lane)), df, out + lane);
    }
  } else {
    for (int group = 0; group < count; group += lane_group) {
      look_up_group(values, out + group, [=](int i) { return codes[group + i]; });
    }
  }
}

// All words are gathered first, so that no gather waits for the one before it. The last result
// replaces them.
HWY_INLINE void gather_four(const Places& places, const float* values, int lanes,
                            const std::array<float*, 4>& outs) {
  for (int lane = 0; lane < lanes; lane += width) {
    hn::StoreU(hn::BitCast(df, places.gather_words(lane)), df, outs[3] + lane);
  }
  for (int lane = 0; lane < lanes; lane += width) {
    auto words = hn::BitCast(di, hn::LoadU(df, outs[3] + lane));
    HWY_UNROLL(4)
    for (float* out : outs) {
      hn::StoreU(hn::GatherIndex(df, values, hn::And(words, hn::Set(di, 0xff))), df, out + lane);
      words = hn::ShiftRight<8>(words);
    }
  }
}

}  // namespace

void look_up(const Step& step, const Frame& frame, int lanes, float* workspace) {
  const Places places(step, frame, workspace);
  float* out = workspace + step.out;
#if HWY_TARGET == HWY_AVX3_DL
  if (lanes >= lane_count / 2 && step.may_adjoin && !step.plain) {
    return wide::look_up(places, table_of(step), lanes, out);
  }
#endif
  for (int group = 0; group < lanes;) {
    const int count = places.adjoining<0>(group, lanes);
    if (count > 0) {
      look_up_adjoining(step, places[group], count, out + group);
    } else {
      look_up_group(table_of(step).values.data(), out + group,
                    [=](int i) HWY_ATTR { return *places[group + i]; });
    }
    group += std::max(count, lane_group);
  }
}

// The four share each row's address, and the loop's own cost.
void look_up_four(const Step* steps, const Frame& frame, int lanes, float* workspace) {
  const Step& step = steps[0];
  const Places places(step, frame, workspace);
  const float* values = table_of(step).values.data();
  const std::array<std::ptrdiff_t, 4> offsets = {0, steps[1].offset - step.offset,
                                                 steps[2].offset - step.offset,
                                                 steps[3].offset - step.offset};
  const std::array<float*, 4> outs = {workspace + steps[0].out, workspace + steps[1].out,
                                      workspace + steps[2].out, workspace + steps[3].out};
  const bool in_words = offsets[1] == 1 && offsets[2] == 2 && offsets[3] == 3;
#if HWY_TARGET == HWY_AVX3_DL
  if (in_words) return wide::look_up_words(places, table_of(step), lanes, outs);
  if (step.may_adjoin && !step.plain) {
    for (int i = 0; i < 4; ++i) kernels::look_up(steps[i], frame, lanes, workspace);
    return;
  }
#endif
  if (in_words && loads::gathers_pay()) return gather_four(places, values, lanes, outs);
  int first = 0;
  while (first < lanes) {
    const int count = places.adjoining<0>(first, lanes);
    if (count == 0) break;
    const std::uint8_t* codes = places[first];
    for (int i = 0; i < 4; ++i) look_up_adjoining(step, codes + offsets[i], count, outs[i] + first);
    first += count;
  }
  for (int lane = first; lane < lanes; lane += 2) {
    const std::array rows = {places[lane], places[lane + 1]};
    float pairs[lane_group];
    look_up_group(values, pairs, [&](int i) { return rows[i % 2][offsets[i / 2]]; });
    HWY_UNROLL(8)
    for (int i = 0; i < lane_group; ++i) std::memcpy(outs[i / 2] + lane + i % 2, pairs + i, 4);
  }
}

// Four rows at a time, and no term is stored. Wider vectors were measured to gain nothing here, as
// a segment has few survivors and their codes must be collected one by one.
void mean_of_bins(const Step& step, const Frame& frame, int rows, float* workspace) {
  constexpr hn::Full128<float> d;
  const Places places(step, frame, workspace);
  const Bins& bins = *static_cast<const Bins*>(step.data);
  const float* values = bins.table->values.data();
  float* out = workspace + step.out;
  int lane = 0;
  for (; lane < rows; lane += 4) {
    const std::array starts = {places[lane], places[lane + 1], places[lane + 2], places[lane + 3]};
    auto moments = hn::Zero(d);
    auto totals = hn::Zero(d);
    HWY_UNROLL(2)
    for (std::size_t bin = 0; bin < bins.offsets.size(); ++bin) {
      const std::ptrdiff_t offset = bins.offsets[bin];
      const auto share = [&](int row) { return values[starts[row][offset]]; };
      const float four[4] = {share(0), share(1), share(2), share(3)};
      const auto shares = hn::LoadU(d, four);
      moments = hn::MulAdd(shares, hn::Set(d, bins.positions[bin]), moments);
      totals = hn::Add(totals, shares);
    }
    hn::StoreU(hn::Div(moments, totals), d, out + lane);
  }
  // The rest of the group may hold addresses, which as floats are subnormal and slow to work on.
  if (lane % lane_group != 0) hn::StoreU(hn::Zero(d), d, out + lane);
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

CodeTable::CodeTable(const std::array<float, 256>& floats) : values(floats), bytes() {
  for (std::size_t code = 0; code < values.size(); ++code) {
    const auto parts = std::bit_cast<std::array<std::uint8_t, sizeof(float)>>(values[code]);
    for (std::size_t i = 0; i < parts.size(); ++i) bytes[i][code] = parts[i];
  }
}

HWY_EXPORT(look_up);
HWY_EXPORT(look_up_four);
HWY_EXPORT(mean_of_bins);

void look_up(const Step& step, const Frame& frame, int lanes, float* workspace) {
  HWY_DYNAMIC_DISPATCH(look_up)(step, frame, lanes, workspace);
}

void look_up_four(const Step* steps, const Frame& frame, int lanes, float* workspace) {
  HWY_DYNAMIC_DISPATCH(look_up_four)(steps, frame, lanes, workspace);
}

void mean_of_bins(const Step& step, const Frame& frame, int rows, float* workspace) {
  HWY_DYNAMIC_DISPATCH(mean_of_bins)(step, frame, rows, workspace);
}

}  // namespace amble::kernels
#endif

#include "kernels/lanes.h"

#include <algorithm>
#include <limits>

#include "kernels/exponentials.h"
#include "kernels/tables.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lanes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/lane_loads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_group> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr hn::RebindToUnsigned<decltype(df)> du;
constexpr int width = hn::MaxLanes(df);
constexpr float infinity = std::numeric_limits<float>::infinity();
using Floats = hn::Vec<decltype(df)>;

// All ones is a NaN.
HWY_INLINE Floats keeping_nan(Floats result, Floats a, Floats b) {
  return hn::Or(result, hn::VecFromMask(df, hn::IsEitherNaN(a, b)));
}

HWY_INLINE Floats logarithm(Floats x) {
  const Floats zero = hn::Zero(df);
  Floats special = hn::IfThenElse(hn::Lt(x, zero), hn::NaN(df), x);
  special = hn::IfThenElse(hn::Eq(x, zero), hn::Set(df, -infinity), special);
  return hn::IfThenElse(hn::And(hn::Gt(x, zero), hn::IsFinite(x)), hn::Log(df, x), special);
}

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats limit = hn::Set(df, 10.0f);
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(df, hn::Clamp(x, hn::Neg(limit), limit)));
}

HWY_INLINE Floats truth(hn::Mask<decltype(df)> mask) {
  return hn::IfThenElseZero(mask, hn::Set(df, 1.0f));
}

HWY_INLINE Floats read(const float* workspace, Operand operand, int lane) {
  return hn::LoadU(df, workspace + operand.place + (lane & operand.lane_mask));
}

template <typename Function>
HWY_INLINE void each_vector(const Step& step, int lanes, float* workspace, Function function) {
  const Operand a = step.a;
  const Operand b = step.b;
  const Operand c = step.c;
  float* out = workspace + step.out;
  const auto at = [&](int lane) HWY_ATTR {
    return function(read(workspace, a, lane), read(workspace, b, lane), read(workspace, c, lane));
  };
  for (int lane = 0; lane < lanes; lane += lane_group) {
    // A whole group is computed before it is stored, so that an in-order core can overlap its
    // vectors.
    Floats results[lane_group / width];
    HWY_UNROLL(2)
    for (int i = 0; i < lane_group / width; ++i) results[i] = at(lane + i * width);
    HWY_UNROLL(2)
    for (int i = 0; i < lane_group / width; ++i) hn::StoreU(results[i], df, out + lane + i * width);
  }
}

void compute_by_lane(const Step& step, int lanes, float* workspace) {
  for (int lane = 0; lane < lanes; ++lane) {
    const float a = workspace[step.a.place + (lane & step.a.lane_mask)];
    const float b = workspace[step.b.place + (lane & step.b.lane_mask)];
    workspace[step.out + lane] = evaluate(step.op, a, b);
  }
}

// A lambda needs the instruction set's attribute, which a macro saves repeating.
#define AMBLE_VECTOR_CASE(name, expression)                                        \
  case Op::name:                                                                   \
    each_vector(step, lanes, workspace,                                            \
                [](Floats a, [[maybe_unused]] Floats b, [[maybe_unused]] Floats c) \
                    HWY_ATTR { return expression; });                              \
    break

HWY_INLINE void compute(const Step& step, int lanes, float* workspace) {
  switch (step.op) {
    AMBLE_VECTOR_CASE(neg, hn::Neg(a));
    AMBLE_VECTOR_CASE(abs, hn::Abs(a));
    AMBLE_VECTOR_CASE(floor, hn::Floor(a));
    AMBLE_VECTOR_CASE(ceil, hn::Ceil(a));
    AMBLE_VECTOR_CASE(round, hn::Round(a));
    AMBLE_VECTOR_CASE(trunc, hn::Trunc(a));
    AMBLE_VECTOR_CASE(sqrt, hn::Sqrt(a));
    AMBLE_VECTOR_CASE(log, logarithm(a));
    AMBLE_VECTOR_CASE(tanh, hyperbolic_tangent(a));
    AMBLE_VECTOR_CASE(softmax_shift, a);
    AMBLE_VECTOR_CASE(add, hn::Add(a, b));
    AMBLE_VECTOR_CASE(sub, hn::Sub(a, b));
    AMBLE_VECTOR_CASE(mul, hn::Mul(a, b));
    AMBLE_VECTOR_CASE(div, hn::Div(a, b));
    AMBLE_VECTOR_CASE(min, keeping_nan(hn::Min(a, b), a, b));
    AMBLE_VECTOR_CASE(max, keeping_nan(hn::Max(a, b), a, b));
    AMBLE_VECTOR_CASE(less, truth(hn::Lt(a, b)));
    AMBLE_VECTOR_CASE(less_equal, truth(hn::Le(a, b)));
    AMBLE_VECTOR_CASE(equal, truth(hn::Eq(a, b)));
    AMBLE_VECTOR_CASE(mul_add, hn::Add(hn::Mul(a, b), c));
    AMBLE_VECTOR_CASE(select, hn::IfThenElse(hn::Eq(a, hn::Zero(df)), c, b));
    case Op::exp:
    case Op::sigmoid:
      if (step.a.lane_mask == 0) return compute_by_lane(step, lanes, workspace);
      (step.op == Op::exp ? exponentials : sigmoids)(workspace + step.a.place, lanes,
                                                     workspace + step.out);
      break;
    default:
      compute_by_lane(step, lanes, workspace);
  }
}

#undef AMBLE_VECTOR_CASE

template <typename Decode>
HWY_INLINE void dequantize_with(const Step& step, int lanes, float* workspace, Decode decode) {
  const Floats zero_point = hn::Set(df, step.zero_point);
  const Floats scale = hn::Set(df, step.scale);
  const int unused_bits = 32 - 8 * step.offset;
  each_vector(step, lanes, workspace, [&](Floats word, Floats, Floats) HWY_ATTR {
    const auto at_top = [&](int bits) HWY_ATTR {
      return hn::ShiftLeftSame(hn::BitCast(du, word), unused_bits - bits);
    };
    return hn::Mul(hn::Sub(decode(at_top), zero_point), scale);
  });
}

// Moves the half's exponent and fraction into place and rescales, which covers subnormals too.
HWY_INLINE Floats widen_float16(hn::Vec<decltype(du)> top) {
  const auto magnitude = hn::ShiftRight<3>(hn::And(top, hn::Set(du, 0x7fff0000u)));
  const Floats finite = hn::Mul(hn::BitCast(df, magnitude), hn::Set(df, 0x1p112f));
  const auto is_special = hn::Ge(finite, hn::Set(df, 65536.0f));
  const Floats value = hn::Or(finite, hn::IfThenElseZero(is_special, hn::Set(df, infinity)));
  return hn::CopySignToAbs(value, hn::BitCast(df, top));
}

// Each case takes a function that shifts an element of so many bits to the top of the word.
#define AMBLE_TYPE_CASE(name, expression)                                                         \
  case ElementType::name:                                                                         \
    dequantize_with(step, lanes, workspace, [](const auto& top) HWY_ATTR { return expression; }); \
    break

HWY_INLINE void dequantize(const Step& step, int lanes, float* workspace) {
  switch (step.type) {
    AMBLE_TYPE_CASE(int8, hn::ConvertTo(df, hn::ShiftRight<24>(hn::BitCast(di, top(8)))));
    AMBLE_TYPE_CASE(uint8, hn::ConvertTo(df, hn::BitCast(di, hn::ShiftRight<24>(top(8)))));
    AMBLE_TYPE_CASE(int16, hn::ConvertTo(df, hn::ShiftRight<16>(hn::BitCast(di, top(16)))));
    AMBLE_TYPE_CASE(uint16, hn::ConvertTo(df, hn::BitCast(di, hn::ShiftRight<16>(top(16)))));
    AMBLE_TYPE_CASE(int32, hn::ConvertTo(df, hn::BitCast(di, top(32))));
    AMBLE_TYPE_CASE(float16, widen_float16(top(16)));
    AMBLE_TYPE_CASE(bfloat16, hn::BitCast(df, hn::And(top(16), hn::Set(du, 0xffff0000u))));
    AMBLE_TYPE_CASE(float32, hn::BitCast(df, top(32)));
    default:
      break;
  }
}

#undef AMBLE_TYPE_CASE

// The running sums stay in registers, and share the cost of reading each term's operands.
template <int Vectors>
HWY_INLINE void sum_vectors(std::span<const Step> terms, int lane, float* workspace) {
  Floats totals[Vectors];
  HWY_UNROLL(4)
  for (int i = 0; i < Vectors; ++i) totals[i] = read(workspace, terms[0].c, lane + i * width);
  if (terms[0].kind == StepKind::weighted_sum) {
    const float* first_lane = workspace + lane;
    for (const Step& term : terms) {
      const Floats weight = hn::LoadU(df, workspace + term.a.place);
      const float* values = first_lane + term.b.place;
      HWY_UNROLL(4)
      for (std::ptrdiff_t i = 0; i < Vectors; ++i) {
        totals[i] = hn::Add(hn::Mul(weight, hn::LoadU(df, values + i * width)), totals[i]);
      }
    }
  } else {
    for (const Step& term : terms) {
      HWY_UNROLL(4)
      for (int i = 0; i < Vectors; ++i) {
        const Floats a = read(workspace, term.a, lane + i * width);
        const Floats b = read(workspace, term.b, lane + i * width);
        totals[i] = hn::Add(hn::Mul(a, b), totals[i]);
      }
    }
  }
  HWY_UNROLL(4)
  for (int i = 0; i < Vectors; ++i) {
    hn::StoreU(totals[i], df, workspace + terms.back().out + lane + i * width);
  }
}

HWY_INLINE void sum(std::span<const Step> terms, int lanes, float* workspace) {
  int lane = 0;
  for (; lane + 4 * width <= lanes; lane += 4 * width) sum_vectors<4>(terms, lane, workspace);
  const int rest = (lanes - lane) / width;
  if (rest == 3) sum_vectors<3>(terms, lane, workspace);
  if (rest == 2) sum_vectors<2>(terms, lane, workspace);
  if (rest == 1) sum_vectors<1>(terms, lane, workspace);
}

HWY_INLINE void by_row(const Step& step, const std::int32_t* rows, bool consecutive, int lanes,
                       float* workspace) {
  const auto* words = static_cast<const std::uint32_t*>(step.data);
  float* out = workspace + step.out;
  if (!consecutive) {
    for (int group = 0; group < lanes; group += lane_group) {
      loads::each_lane_of_group(group, out,
                                [=](int lane) { return loads::word_at(words + rows[lane]); });
    }
    return;
  }
  words += rows[0];
  for (int lane = 0; lane < lanes; lane += width) {
    hn::StoreU(hn::BitCast(df, hn::LoadU(du, words + lane)), df, out + lane);
  }
}

// Copies the rows, repeating the last up to a whole group. Returns whether they count up by one.
HWY_INLINE bool pad_rows(std::span<const std::int32_t> rows, int lanes, std::int32_t* padded) {
  const int count = static_cast<int>(rows.size());
  auto differences = hn::Zero(di);
  int lane = 0;
  for (; lane + width <= count; lane += width) {
    const auto own = hn::LoadU(di, &rows[lane]);
    differences = hn::Or(differences, hn::Xor(own, hn::Iota(di, rows[0] + lane)));
    hn::StoreU(own, di, padded + lane);
  }
  for (; lane < lanes; ++lane) padded[lane] = rows[std::min(lane, count - 1)];
  return count == lanes && hn::AllTrue(di, hn::Eq(differences, hn::Zero(di)));
}

// The rows of one run.
struct Rows {
  int count = 0;
  const std::int32_t* padded = nullptr;  // Up to a whole group. If consecutive, just the first.
  bool consecutive = false;
};

HWY_NOINLINE void run_rows(std::span<const Step> steps, const Frame& frame, Rows rows,
                           float* workspace) {
  const auto [count, padded, consecutive] = rows;
  const int lanes = (count + lane_group - 1) / lane_group * lane_group;
  for (const Step* step = steps.data(); step != steps.data() + steps.size(); ++step) {
    switch (step->kind) {
      case StepKind::compute:
        compute(*step, lanes, workspace);
        break;
      case StepKind::by_row:
        by_row(*step, padded, consecutive, lanes, workspace);
        break;
      case StepKind::broadcast:
        std::fill_n(workspace + step->out, lanes, frame.reduced[step->offset]);
        break;
      case StepKind::look_up_four:
        look_up_four(step, frame, lanes, workspace);
        step += 3;
        break;
      case StepKind::mean_of_bins:
        mean_of_bins(*step, frame, count, workspace);
        break;
      case StepKind::sum:
      case StepKind::weighted_sum:
        sum({step, step + step->offset + 1}, lanes, workspace);
        step += step->offset;
        break;
      case StepKind::dequantize:
        dequantize(*step, lanes, workspace);
        break;
      case StepKind::fetch_word:
        loads::fetch_word(*step, frame, lanes, workspace);
        break;
      case StepKind::append_byte:
        loads::append_byte(*step, frame, lanes, workspace);
        break;
      case StepKind::look_up:
        look_up(*step, frame, lanes, workspace);
    }
  }
}

}  // namespace

void run_steps(std::span<const Step> steps, const Frame& frame, std::span<const std::int32_t> rows,
               float* workspace) {
  const int count = static_cast<int>(rows.size());
  std::int32_t padded[lane_count];
  const bool consecutive =
      pad_rows(rows, (count + lane_group - 1) / lane_group * lane_group, padded);
  run_rows(steps, frame, {count, padded, consecutive}, workspace);
}

void run_steps_from(std::span<const Step> steps, const Frame& frame, std::int32_t first,
                    float* workspace) {
  run_rows(steps, frame, {lane_count, &first, true}, workspace);
}

std::uint64_t best_columns(const Columns& columns, const float* factor, int lanes, float threshold,
                           float* scores, std::int32_t* indices) {
  std::uint64_t passing = 0;
  for (int lane = 0; lane < lanes; lane += width) {
    Floats best = hn::Set(df, -infinity);
    auto index = hn::Zero(di);
    auto any_number = hn::MaskFalse(df);
    for (std::size_t column = 0; column < columns.places.size(); ++column) {
      const Floats value = hn::LoadU(df, columns.values + columns.places[column] + lane);
      const auto better = hn::Gt(value, best);
      any_number = hn::Or(any_number, hn::Eq(value, value));
      best = hn::IfThenElse(better, value, best);
      index = hn::IfThenElse(hn::RebindMask(di, better), hn::Set(di, column), index);
    }
    if (factor != nullptr) best = hn::Mul(best, hn::LoadU(df, factor + lane));
    hn::StoreU(best, df, scores + lane);
    hn::StoreU(index, di, indices + lane);
    const auto passes = hn::And(any_number, hn::Gt(best, hn::Set(df, threshold)));
    passing |= hn::BitsFromMask(df, passes) << lane;
  }
  return passing & (~std::uint64_t{0} >> (lane_count - lanes));
}

}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(run_steps);
HWY_EXPORT(run_steps_from);
HWY_EXPORT(best_columns);

void run_steps_from(std::span<const Step> steps, const Frame& frame, std::int32_t first,
                    float* workspace) {
  HWY_DYNAMIC_DISPATCH(run_steps_from)(steps, frame, first, workspace);
}

void run_steps(std::span<const Step> steps, const Frame& frame, std::span<const std::int32_t> rows,
               float* workspace) {
  HWY_DYNAMIC_DISPATCH(run_steps)(steps, frame, rows, workspace);
}

std::uint64_t best_columns(const Columns& columns, const float* factor, int lanes, float threshold,
                           float* scores, std::int32_t* indices) {
  return HWY_DYNAMIC_DISPATCH(best_columns)(columns, factor, lanes, threshold, scores, indices);
}

}  // namespace amble::kernels
#endif

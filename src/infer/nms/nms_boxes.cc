#include "infer/nms/nms_boxes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

namespace amble::infer {
namespace {

using host::Segment;
using host::Value;
using kernels::Op;

// A weighted sum of values: {{7, 1}, {9, -0.5}, {one, 3}} is value 7, less half of value 9, plus 3.
using Sum = std::map<Value, double>;
constexpr Value one = -1;
using Corners = std::array<Sum, 4>;

// Weights come from float32 constants, so they are equal only to about this share of their size.
constexpr double tolerance = 1e-5;
// Longer sums are layers of the network, which the boxes on both sides share.
constexpr std::size_t most_terms = 256;

// a + weight * b
Sum plus(Sum a, const Sum& b, double weight = 1) {
  for (const auto& [value, factor] : b) {
    const double term = weight * factor;
    const double total = a[value] += term;
    if (std::abs(total) <= tolerance * std::abs(term)) a.erase(value);
  }
  return a;
}

// Writes each value that `roots` need as a sum of values that are not themselves sums.
std::vector<Sum> as_sums(const Segment& segment, const std::vector<Value>& roots) {
  const std::vector<bool> needed = host::needed_by(segment.code, roots);
  const auto is_constant = [&](Value value) { return segment.code[value].op == Op::constant; };
  const auto constant = [&](Value value) -> double {
    return std::bit_cast<float>(segment.code[value].arguments[0]);
  };
  std::vector<Sum> sums(segment.code.size());
  for (Value value = 0; value < std::ssize(sums); ++value) {
    if (!needed[value]) continue;
    const Op op = segment.code[value].op;
    Value a = segment.code[value].arguments[0];
    Value b = segment.code[value].arguments[1];
    if (op == Op::mul && is_constant(a)) std::swap(a, b);
    Sum sum = is_constant(value) ? plus({}, {{one, 1}}, constant(value)) : Sum{{value, 1}};
    if (op == Op::add || op == Op::sub) sum = plus(sums[a], sums[b], op == Op::add ? 1 : -1);
    if (op == Op::mul && is_constant(b)) sum = plus({}, sums[a], constant(b));
    if (op == Op::div && is_constant(b)) sum = plus({}, sums[a], 1 / constant(b));
    sums[value] = sum.size() <= most_terms ? std::move(sum) : Sum{{value, 1}};
  }
  return sums;
}

Corners corners_of(const std::vector<Sum>& sums, const BoxValues& box, BoxFormat format) {
  Corners given = {sums[box[0]], sums[box[1]], sums[box[2]], sums[box[3]]};
  const auto& [a, b, c, d] = given;
  if (format == BoxFormat::xywh) return {a, b, plus(a, c), plus(b, d)};
  if (format != BoxFormat::cxcywh) return given;
  return {plus(a, c, -0.5), plus(b, d, -0.5), plus(a, c, 0.5), plus(b, d, 0.5)};
}

// What is left of the compared box's position along one axis, in the result's units, once the
// result's position is taken away. Nothing unless the sizes agree up to a positive scale.
std::optional<Sum> shift_along(const Corners& compared, int compared_axis, const Corners& result,
                               int result_axis) {
  const Sum compared_size = plus(compared[compared_axis + 2], compared[compared_axis], -1);
  const Sum result_size = plus(result[result_axis + 2], result[result_axis], -1);
  if (result_size.empty() || !compared_size.contains(result_size.rbegin()->first)) return {};
  const auto [value, weight] = *result_size.rbegin();
  const double scale = compared_size.at(value) / weight;
  if (!(scale > 0) || !plus(compared_size, result_size, -scale).empty()) return std::nullopt;
  Sum shift = plus(plus({}, compared[compared_axis], 1 / scale), result[result_axis], -1);
  shift.erase(one);  // A constant moves all boxes alike.
  return shift;
}

// Whether the value is the highest coordinate of the frame, plus at most a positive constant.
bool is_highest_coordinate(const host::RowProgram& program, const Segment& segment, Value value) {
  if (const auto [op, arguments] = segment.code[value]; op == Op::add) {
    const host::Instruction& margin = segment.code[arguments[1]];
    if (margin.op != Op::constant || std::bit_cast<float>(margin.arguments[0]) < 0) return false;
    value = arguments[0];
  }
  const auto [op, arguments] = segment.code[value];
  return op == Op::reduced && program.reductions[arguments[0]].op == Op::max;
}

// The value whose every step of 1 makes the shift at least `side`, so that boxes with different
// values lie apart.
std::optional<Value> separating_value(const host::RowProgram& program, const Segment& segment,
                                      const Sum& shift, int side) {
  if (shift.size() != 1) return std::nullopt;
  const auto [value, weight] = *shift.begin();
  const auto [op, factors] = segment.code[value];
  if (op == Op::mul && weight >= 1 - tolerance) {
    if (is_highest_coordinate(program, segment, factors[1])) return factors[0];
    if (is_highest_coordinate(program, segment, factors[0])) return factors[1];
  }
  if (side > 0 && std::abs(weight) >= side * (1 - tolerance)) return value;
  return std::nullopt;
}

}  // namespace

std::optional<BoxMatch> match_boxes(const host::RowProgram& program, const Segment& segment,
                                    const BoxValues& compared, bool centred,
                                    const BoxValues& result, Size input_size) {
  std::vector<Value> roots(compared.begin(), compared.end());
  roots.insert(roots.end(), result.begin(), result.end());
  const std::vector<Sum> sums = as_sums(segment, roots);
  const Corners seen = corners_of(sums, compared, centred ? BoxFormat::cxcywh : BoxFormat::xyxy);
  for (const BoxFormat format : {BoxFormat::xyxy, BoxFormat::cxcywh, BoxFormat::xywh}) {
    const Corners corners = corners_of(sums, result, format);
    for (const int first_axis : {0, 1}) {
      const std::optional<Sum> across = shift_along(seen, first_axis, corners, 0);
      const std::optional<Sum> down = shift_along(seen, 1 - first_axis, corners, 1);
      if (!across || !down) continue;
      if (across->empty() && down->empty()) return BoxMatch{format};
      // Which axis is x is not known, so a shift along only one must clear the longer side.
      const bool along_both = plus(*across, *down, -1).empty();
      if (!along_both && !across->empty() && !down->empty()) continue;
      const auto [shorter, longer] = std::minmax(input_size.width, input_size.height);
      const std::optional<Value> shifted_by = separating_value(
          program, segment, across->empty() ? *down : *across, along_both ? shorter : longer);
      if (shifted_by) return BoxMatch{format, shifted_by};
    }
  }
  return std::nullopt;
}

}  // namespace amble::infer

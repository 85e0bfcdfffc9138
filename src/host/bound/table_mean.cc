#include "host/bound/table_mean.h"

#include <algorithm>
#include <bit>

namespace amble::host {
namespace {

using kernels::Op;

// It keeps the search short in a program that divides many values by one long sum.
constexpr std::size_t most_mean_bins = 64;

// The terms of a chain of additions, from the last to the first. Empty if there are too many.
std::vector<Value> added_terms(const Segment& source, Value sum) {
  std::vector<Value> terms;
  for (; source.code[sum].op == Op::add; sum = source.code[sum].arguments[0]) {
    terms.push_back(source.code[sum].arguments[1]);
    if (terms.size() == most_mean_bins) return {};
  }
  terms.push_back(sum);
  return terms;
}

// The constant by which `sum` multiplies each of `terms`. Empty if it is any other sum.
std::vector<float> weights_in(const Segment& source, Value sum, const std::vector<Value>& terms) {
  std::vector<float> weights;
  for (const Value term : terms) {
    const bool is_first = weights.size() + 1 == terms.size();
    if (is_first && sum == term) {
      weights.push_back(1);
      break;
    }
    const auto [op, arguments] = source.code[sum];
    if (op != (is_first ? Op::mul : Op::mul_add) || arguments[0] != term) return {};
    const Instruction& weight = source.code[arguments[1]];
    if (weight.op != Op::constant) return {};
    weights.push_back(std::bit_cast<float>(weight.arguments[0]));
    sum = arguments[2];
  }
  return weights;
}

}  // namespace

std::optional<TableMean> as_table_mean(const Instruction& instruction, const Segment& source,
                                       const BoundSegment& bound,
                                       std::span<const Value> bound_values) {
  if (instruction.op != Op::div) return std::nullopt;
  if (source.code[instruction.arguments[0]].op != Op::mul_add) return std::nullopt;
  const std::vector<Value> terms = added_terms(source, instruction.arguments[1]);
  TableMean mean = {.positions = weights_in(source, instruction.arguments[0], terms)};
  if (mean.positions.size() < 2) return std::nullopt;
  const BoundLoad* first = bound.load_at(bound_values[terms.back()]);
  if (first == nullptr || first->values < 0) return std::nullopt;
  mean.first = first->bytes[0];
  mean.table = first->values;
  for (const Value term : terms) {
    const BoundLoad* load = bound.load_at(bound_values[term]);
    if (load == nullptr || load->values != mean.table) return std::nullopt;
    const auto [tensor, pattern, offset] = load->bytes[0];
    if (tensor != mean.first.tensor || pattern != mean.first.pattern) return std::nullopt;
    mean.offsets.push_back(offset - mean.first.offset);
  }
  std::ranges::reverse(mean.offsets);
  std::ranges::reverse(mean.positions);
  return mean;
}

}  // namespace amble::host

#include "infer/column_facts.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/element.h"
#include "host/program/bounds.h"

namespace amble::infer {
namespace {

using host::Bounds;
using host::Role;
using host::Segment;
using host::Value;
using kernels::Op;

// Calibration can stretch the range of a probability a little past 1.
constexpr float probability_slack = 0.15f;
constexpr float resting_input = 0.5f;

Bounds input_bounds(const host::NamedShape& input, const std::vector<TensorSpec>& tensors) {
  const auto spec = std::ranges::find(tensors, input.name, &TensorSpec::name);
  if (spec == tensors.end() || spec->quantization.scales.size() != 1) return {};
  const Quantization& q = spec->quantization;
  const double zero = q.zero_points.empty() ? 0 : q.zero_points[0];
  const CodeRange codes = code_range(spec->type);
  return {static_cast<float>((codes.lowest - zero) * q.scales[0]),
          static_cast<float>((codes.highest - zero) * q.scales[0]), false};
}

// A long softmax is traced as exp(x - max) / sum, and one of two as a sigmoid of x - y.
bool is_softmax(const Segment& segment, Value value) {
  const auto at = [&](Value v) -> const host::Instruction& { return segment.code[v]; };
  const auto [op, arguments] = at(value);
  if (op == Op::div) return at(arguments[0]).op == Op::exp && at(arguments[1]).op == Op::add;
  if (op != Op::sigmoid || at(arguments[0]).op != Op::sub) return false;
  return std::ranges::all_of(at(arguments[0]).operands(),
                             [&](Value v) { return at(v).op == Op::load; });
}

std::vector<Bounds> all_bounds(const host::RowProgram& program, const Segment& segment,
                               const std::vector<TensorSpec>& tensors) {
  std::vector<Bounds> bounds(segment.code.size());
  for (Value value = 0; value < std::ssize(bounds); ++value) {
    const auto [op, arguments] = segment.code[value];
    const auto operand = [&](int i) {
      return i < kernels::operand_count(op) ? bounds[arguments[i]] : Bounds{};
    };
    if (op == Op::constant) {
      bounds[value] = Bounds::of(std::bit_cast<float>(arguments[0]));
    } else if (op == Op::load) {
      bounds[value] = input_bounds(program.inputs[arguments[0]], tensors);
    } else if (is_softmax(segment, value)) {
      bounds[value] = {0, 1, false};
    } else {
      bounds[value] = host::bounds_of(op, operand(0), operand(1), operand(2));
    }
  }
  return bounds;
}

// For each value, whether it is a choice among whole constants, which is how an ArgMax is traced.
std::vector<bool> whole_numbers(const Segment& segment) {
  std::vector<bool> whole(segment.code.size());
  for (Value value = 0; value < std::ssize(whole); ++value) {
    const auto [op, arguments] = segment.code[value];
    if (op == Op::constant) {
      const auto number = std::bit_cast<float>(arguments[0]);
      whole[value] = number == std::floor(number);
    } else if (op == Op::select) {
      whole[value] = whole[arguments[1]] && whole[arguments[2]];
    } else {
      whole[value] = op == Op::less || op == Op::less_equal || op == Op::equal;
    }
  }
  return whole;
}

// What a value is computed from.
struct Origin {
  bool has_table = false;
  std::set<int> inputs;
  std::set<Value> loads;  // Up to ColumnFacts::many_loads of them.
};

std::vector<Origin> all_origins(const Segment& segment) {
  std::vector<Origin> origins(segment.code.size());
  for (Value value = 0; value < std::ssize(origins); ++value) {
    const host::Instruction& instruction = segment.code[value];
    Origin& origin = origins[value];
    origin.has_table = instruction.op == Op::table;
    if (instruction.op == Op::load) origin = {false, {instruction.arguments[0]}, {value}};
    for (const Value operand : instruction.operands()) {
      const Origin& part = origins[operand];
      origin.has_table = origin.has_table || part.has_table;
      origin.inputs.insert(part.inputs.begin(), part.inputs.end());
      for (const Value load : part.loads) {
        if (origin.loads.size() < ColumnFacts::many_loads) origin.loads.insert(load);
      }
    }
  }
  return origins;
}

// Only what depends on a table is computed again for each row.
std::vector<float> resting_values(const Segment& segment, const std::vector<Origin>& origins,
                                  Value root) {
  const std::vector<bool> needed = host::needed_by(segment.code, {&root, 1});
  std::vector<float> values(segment.code.size(), resting_input);
  std::vector<Value> varying;
  const auto compute = [&](Value value, std::size_t row) {
    const auto [op, arguments] = segment.code[value];
    const auto operand = [&](int i) {
      return i < kernels::operand_count(op) ? values[arguments[i]] : 0;
    };
    if (op == Op::constant) values[value] = std::bit_cast<float>(arguments[0]);
    if (op == Op::table) values[value] = segment.tables[arguments[0]][row];
    if (kernels::operand_count(op) > 0) {
      values[value] = kernels::evaluate(op, operand(0), operand(1), operand(2));
    }
  };
  for (Value value = 0; value <= root; ++value) {
    if (!needed[value]) continue;
    compute(value, 0);
    if (origins[value].has_table) varying.push_back(value);
  }
  std::vector<float> results;
  for (std::size_t row = 0; row < segment.rows.size(); ++row) {
    for (const Value value : varying) compute(value, row);
    results.push_back(values[root]);
  }
  return results;
}

}  // namespace

std::vector<ColumnFacts> column_facts(const host::RowProgram& program, const Segment& segment,
                                      const std::vector<TensorSpec>& tensors) {
  const std::vector<Bounds> bounds = all_bounds(program, segment, tensors);
  const std::vector<Origin> origins = all_origins(segment);
  const std::vector<bool> whole = whole_numbers(segment);
  int positions = 0;
  std::vector<ColumnFacts> all;
  for (const Role role : {Role::boxes, Role::scores, Role::keypoints}) {
    for (const Value root : segment.columns[role]) {
      ColumnFacts& facts = all.emplace_back();
      facts.probability = bounds[root].lowest >= -probability_slack &&
                          bounds[root].highest <= 1 + probability_slack;
      facts.reach = std::max(-bounds[root].lowest, bounds[root].highest);
      facts.softmax = is_softmax(segment, root);
      facts.sigmoid = segment.code[root].op == Op::sigmoid;
      facts.whole = whole[root];
      facts.on_grid = origins[root].has_table;
      facts.inputs = origins[root].inputs;
      facts.loads = static_cast<int>(origins[root].loads.size());
      if (role == Role::boxes || (facts.on_grid && positions++ < 2)) {
        facts.resting = resting_values(segment, origins, root);
      }
    }
  }
  return all;
}

}  // namespace amble::infer

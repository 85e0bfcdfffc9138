#include "host/program/builder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace amble::host {
namespace {

using kernels::Op;

std::string_view bytes_of(const std::vector<float>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)};
}

[[noreturn]] void fail_domain() {
  fail(ErrorCode::unsupported, "a value depends on the place in its result");
}

std::int32_t to_index(float number) {
  constexpr auto limit = static_cast<float>(limits::tensor_elements);
  return static_cast<std::int32_t>(std::abs(number) < limit ? number : limit);
}

// Gives `key` the next free number, and says whether it is new.
std::pair<std::int32_t, bool> number_for(std::map<std::int32_t, std::int32_t>& numbers,
                                         std::int32_t key) {
  const auto [entry, is_new] = numbers.try_emplace(key, static_cast<std::int32_t>(numbers.size()));
  return {entry->second, is_new};
}

}  // namespace

Value Builder::add(const Instruction& instruction) {
  const auto [entry, is_new] = known_.try_emplace(instruction, static_cast<Value>(code_.size()));
  if (is_new) code_.push_back(instruction);
  return entry->second;
}

Value Builder::constant(float number) {
  return add({Op::constant, {std::bit_cast<std::int32_t>(number)}});
}

Value Builder::table(std::vector<float> numbers, int domain) {
  const std::string_view bytes = bytes_of(numbers);
  const bool all_equal = bytes.starts_with(bytes.substr(sizeof(float)));
  if (all_equal) return constant(numbers[0]);
  const std::size_t hash = std::hash<std::string_view>()(bytes);
  for (auto [match, end] = tables_by_hash_.equal_range(hash); match != end; ++match) {
    const Table& known = tables_[code_[match->second].arguments[0]];
    if (known.domain == domain && bytes_of(known.numbers) == bytes) return match->second;
  }
  tables_.push_back({domain, std::move(numbers)});
  const Value value = add({Op::table, {static_cast<std::int32_t>(tables_.size() - 1)}});
  tables_by_hash_.emplace(hash, value);
  return value;
}

Value Builder::table(Index index) {
  if (index.uniform()) return constant(static_cast<float>(index.offset));
  std::vector<float> numbers;
  for (const std::int32_t entry : indices_.pattern(index.pattern)) {
    numbers.push_back(static_cast<float>(entry + index.offset));
  }
  return table(std::move(numbers), indices_.domain(index));
}

Value Builder::load(int input, Index element) {
  if (indices_.domain(element) != 0) fail_domain();
  return add({Op::load, {input, element.pattern, static_cast<std::int32_t>(element.offset)}});
}

Value Builder::reduced(int reduction) {
  return add({Op::reduced, {reduction}});
}

std::optional<float> Builder::as_constant(Value value) const {
  if (code_[value].op != Op::constant) return std::nullopt;
  return std::bit_cast<float>(code_[value].arguments[0]);
}

std::optional<Index> Builder::as_index(Value value) {
  if (const auto number = as_constant(value)) return Index{0, to_index(*number)};
  if (code_[value].op != Op::table) return std::nullopt;
  const auto [entry, is_new] = table_indices_.try_emplace(value);
  if (is_new) {
    const Table& known = tables_[code_[value].arguments[0]];
    Pattern integers(known.numbers.size());
    std::ranges::transform(known.numbers, integers.begin(), to_index);
    entry->second = indices_.intern(std::move(integers), known.domain);
  }
  return entry->second;
}

// Only rewrites that keep the result for every input, NaN and infinities included.
std::optional<Value> Builder::simplified(Op op, Value a, Value b, Value c) {
  if (kernels::operand_count(op) < 2) return std::nullopt;
  const std::optional<float> left = as_constant(a);
  const std::optional<float> right = as_constant(b);
  if (op == Op::select && left) return *left != 0 ? b : c;
  if ((op == Op::min || op == Op::max) && a == b) return a;
  if ((op == Op::mul || op == Op::div || op == Op::pow) && right == 1.0f) return a;
  if (op == Op::sub && right == 0.0f) return a;
  if (op == Op::mul && left == 1.0f) return b;
  if (op == Op::pow && right == 2.0f) return apply(Op::mul, a, a);
  return std::nullopt;
}

Value Builder::folded(const Instruction& instruction) {
  std::array<float, 3> numbers = {};
  std::array<const Table*, 3> tables = {};
  const Table* any_table = nullptr;
  for (std::size_t i = 0; i < instruction.operands().size(); ++i) {
    const Value operand = instruction.arguments[i];
    numbers[i] = as_constant(operand).value_or(0);
    if (code_[operand].op != Op::table) continue;
    tables[i] = &tables_[code_[operand].arguments[0]];
    if (any_table != nullptr && any_table->domain != tables[i]->domain) fail_domain();
    any_table = tables[i];
  }
  std::vector<float> results(any_table != nullptr ? any_table->numbers.size() : 1);
  for (std::size_t row = 0; row < results.size(); ++row) {
    for (std::size_t i = 0; i < tables.size(); ++i) {
      if (tables[i] != nullptr) numbers[i] = tables[i]->numbers[row];
    }
    results[row] = kernels::evaluate(instruction.op, numbers[0], numbers[1], numbers[2]);
  }
  return table(std::move(results), any_table != nullptr ? any_table->domain : 0);
}

Value Builder::apply(Op op, Value a, Value b, Value c) {
  if (const auto simpler = simplified(op, a, b, c)) return *simpler;
  const Instruction instruction = {op, {a, b, c}};
  const auto is_known = [&](Value operand) {
    return code_[operand].op == Op::constant || code_[operand].op == Op::table;
  };
  if (!std::ranges::all_of(instruction.operands(), is_known)) return add(instruction);
  if (const auto found = known_.find(instruction); found != known_.end()) return found->second;
  const Value result = folded(instruction);
  known_.emplace(instruction, result);
  return result;
}

Segment Builder::finish(std::vector<std::int32_t> rows, ByRole<std::vector<Value>> columns) const {
  std::vector<Value> roots;
  for (const auto& role : columns.items) roots.insert(roots.end(), role.begin(), role.end());
  const std::vector<bool> needed = needed_by(code_, roots);
  Segment segment{.rows = std::move(rows), .columns = std::move(columns)};
  std::vector<Value> moved_to(code_.size());
  std::map<std::int32_t, std::int32_t> pattern_numbers;
  for (std::size_t place = 0; place < code_.size(); ++place) {
    if (!needed[place]) continue;
    Instruction instruction = code_[place];
    auto& arguments = instruction.arguments;
    for (int i = 0; i < kernels::operand_count(instruction.op); ++i) {
      arguments[i] = moved_to[arguments[i]];
    }
    if (instruction.op == Op::table) {
      if (tables_[arguments[0]].domain != 0) fail_domain();
      segment.tables.push_back(tables_[arguments[0]].numbers);
      arguments[0] = static_cast<std::int32_t>(segment.tables.size() - 1);
    } else if (instruction.op == Op::load) {
      const auto [number, is_new] = number_for(pattern_numbers, arguments[1]);
      if (is_new) segment.patterns.push_back(indices_.pattern(arguments[1]));
      segment.patterns[number].resize(segment.rows.size());
      arguments[1] = number;
    }
    moved_to[place] = static_cast<Value>(segment.code.size());
    segment.code.push_back(instruction);
  }
  for (std::vector<Value>& role : segment.columns.items) {
    for (Value& value : role) value = moved_to[value];
  }
  return segment;
}

}  // namespace amble::host

#include "host/bound/bind.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/tensor_spec.h"
#include "host/bound/addresses.h"
#include "host/bound/table_mean.h"

namespace amble::host {
namespace {

using kernels::Op;

class Binder {
 public:
  Binder(const Segment& segment, std::span<const BoundInput> inputs)
      : segment_(segment), inputs_(inputs), addresses_(indices_, segment.rows.size()) {
    bound_.rows = segment.rows;
    bound_.tables = segment.tables;
    for (const Pattern& pattern : segment.patterns) patterns_.push_back(indices_.intern(pattern));
  }

  BoundSegment bind() && {
    std::vector<Value> moved_to;
    for (Instruction instruction : segment_.code) {
      std::optional<TableMean> mean = as_table_mean(instruction, segment_, bound_, moved_to);
      auto& arguments = instruction.arguments;
      for (int i = 0; i < kernels::operand_count(instruction.op); ++i) {
        arguments[i] = moved_to[arguments[i]];
      }
      if (instruction.op == Op::load) {
        moved_to.push_back(
            bind_load(inputs_[arguments[0]], patterns_[arguments[1]] + arguments[2]));
      } else if (instruction.op == Op::softmax_shift) {
        // With no shift, each exponential depends on one element, and so can become a table.
        moved_to.push_back(is_modest(arguments[0]) ? append(Instruction{Op::constant})
                                                   : arguments[0]);
      } else if (const BoundLoad* byte = only_byte(instruction)) {
        moved_to.push_back(tabulate(instruction, *byte));
      } else {
        moved_to.push_back(append(instruction));
        if (mean) bound_.means[moved_to.back()] = std::move(*mean);
      }
    }
    bound_.columns = segment_.columns;
    for (std::vector<Value>& role : bound_.columns.items) {
      for (Value& value : role) value = moved_to[value];
    }
    return std::move(bound_);
  }

 private:
  Value append(const Instruction& instruction) {
    bound_.code.push_back(instruction);
    return static_cast<Value>(bound_.code.size() - 1);
  }

  Value append(BoundLoad load) {
    bound_.loads.push_back(std::move(load));
    return append(Instruction{Op::load, {static_cast<std::int32_t>(bound_.loads.size() - 1)}});
  }

  ByteAddress address(const BoundInput& input, const std::vector<Index>& coordinates, int byte) {
    const Index place = addresses_.locate(input.spec.layout, coordinates, byte);
    const auto [entry, is_new] =
        pattern_numbers_.try_emplace(place.pattern, bound_.patterns.size());
    if (is_new) {
      bound_.patterns.push_back(indices_.pattern(place.pattern));
      bound_.patterns.back().resize(bound_.rows.size());
      bound_.highest.push_back(std::ranges::max(bound_.patterns.back()));
    }
    bound_.specs.try_emplace(input.tensor, input.spec);
    return {input.tensor, entry->second, static_cast<std::int32_t>(place.offset)};
  }

  static Index scale_index(const TensorSpec& spec, const std::vector<Index>& coordinates) {
    const Quantization& q = spec.quantization;
    return q.scales.size() > 1 ? coordinates[q.axis] : Index{};
  }

  // If the scale differs between the rows, the load gives the bare codes.
  BoundLoad plain_load(const BoundInput& input, const std::vector<Index>& coordinates) {
    BoundLoad load{.type = input.spec.type};
    for (int byte = 0; byte < element_size(load.type); ++byte) {
      load.bytes.push_back(address(input, coordinates, byte));
    }
    const Quantization& q = input.spec.quantization;
    if (const Index channel = scale_index(input.spec, coordinates);
        !q.scales.empty() && channel.uniform()) {
      load.zero_point = static_cast<float>(q.zero_points[channel.offset]);
      load.scale = q.scales[channel.offset];
    }
    if (load.bytes.size() == 1) load.values = plain_values(load);
    return load;
  }

  Value bind_load(const BoundInput& input, Index element) {
    const TensorSpec& spec = input.spec;
    if (spec.type > ElementType::float32) {
      fail(ErrorCode::unsupported,
           "tensor {} has a type that no kernel reads; use int32 or float32", describe(spec));
    }
    std::vector<Index> coordinates = indices_.coordinates(element, spec.shape);
    BoundLoad load = plain_load(input, coordinates);
    const Quantization& q = spec.quantization;
    const Index channel = scale_index(spec, coordinates);
    if (input.hint && channel.uniform()) {
      coordinates[input.hint->hint.axis] = {};
      load.bound = static_cast<int>(bound_.loads.size());
      bound_.loads.push_back(plain_load(input.hint->output, coordinates));
      bound_.hints.try_emplace(input.tensor, input.hint->hint);
    }
    const Value value = append(std::move(load));
    if (channel.uniform()) return value;
    const Value centred = append(Instruction{Op::sub, {value, by_row(q.zero_points, channel)}});
    return append(Instruction{Op::mul, {centred, by_row(q.scales, channel)}});
  }

  template <typename Number>
  Value by_row(const std::vector<Number>& numbers, Index channel) {
    std::vector<float>& table = bound_.tables.emplace_back();
    for (const std::int32_t entry : indices_.pattern(channel.pattern)) {
      table.push_back(static_cast<float>(numbers[entry + channel.offset]));
    }
    return append(Instruction{Op::table, {static_cast<std::int32_t>(bound_.tables.size() - 1)}});
  }

  // Finds the byte table that `key` describes, or makes it from `value_of(code)`.
  template <typename Function>
  int byte_table(const std::vector<std::int32_t>& key, const Function& value_of) {
    const auto [entry, is_new] = table_numbers_.try_emplace(key, bound_.byte_tables.size());
    if (is_new) {
      ByteTable table;
      for (int code = 0; code < 256; ++code) table[code] = value_of(code);
      bound_.byte_tables.push_back(table);
    }
    return entry->second;
  }

  int plain_values(const BoundLoad& load) {
    const std::vector<std::int32_t> key = {-1, static_cast<std::int32_t>(load.type),
                                           std::bit_cast<std::int32_t>(load.zero_point),
                                           std::bit_cast<std::int32_t>(load.scale)};
    return byte_table(key, [&](int code) {
      const auto byte = static_cast<std::byte>(code);
      return (static_cast<float>(load_element(load.type, &byte)) - load.zero_point) * load.scale;
    });
  }

  // Whether `value` is the maximum of 8-bit elements whose exponentials are all far from overflow
  // and from underflow.
  bool is_modest(Value value) const {
    constexpr float most = 60;
    const auto modest_byte = [&](Value part) {
      const BoundLoad* load = bound_.load_at(part);
      if (load == nullptr || load->values < 0) return false;
      return std::ranges::all_of(bound_.byte_tables[load->values],
                                 [](float number) { return std::abs(number) <= most; });
    };
    for (; bound_.code[value].op == Op::max; value = bound_.code[value].arguments[0]) {
      if (!modest_byte(bound_.code[value].arguments[1])) return false;
    }
    return modest_byte(value);
  }

  // The load of the one byte on which, apart from constants, the instruction depends.
  const BoundLoad* only_byte(const Instruction& instruction) const {
    const BoundLoad* only = nullptr;
    for (const Value operand : instruction.operands()) {
      if (bound_.code[operand].op == Op::constant) continue;
      const BoundLoad* load = bound_.load_at(operand);
      if (load == nullptr || load->values < 0) return nullptr;
      if (only != nullptr && only->bytes != load->bytes) return nullptr;
      only = load;
    }
    return only;
  }

  Value tabulate(const Instruction& instruction, BoundLoad load) {
    std::vector<std::int32_t> key = {static_cast<std::int32_t>(instruction.op)};
    for (const Value operand : instruction.operands()) {
      const BoundLoad* part = bound_.load_at(operand);
      key.push_back(part != nullptr ? part->values : -1);
      key.push_back(part != nullptr ? 0 : bound_.code[operand].arguments[0]);
    }
    load.plain = false;
    load.values = byte_table(key, [&](int code) {
      std::array<float, 3> numbers = {};
      for (std::size_t i = 0; i < instruction.operands().size(); ++i) {
        const int table = key[1 + 2 * i];
        numbers[i] =
            table < 0 ? std::bit_cast<float>(key[2 + 2 * i]) : bound_.byte_tables[table][code];
      }
      return kernels::evaluate(instruction.op, numbers[0], numbers[1], numbers[2]);
    });
    return append(std::move(load));
  }

  const Segment& segment_;
  std::span<const BoundInput> inputs_;
  IndexSpace indices_;
  AddressMap addresses_;
  std::vector<Index> patterns_;
  std::map<std::int32_t, int> pattern_numbers_;
  std::map<std::vector<std::int32_t>, int> table_numbers_;
  BoundSegment bound_;
};

}  // namespace

Bounds BoundLoad::values_with_top_byte(int top) const {
  Bounds result = {INFINITY, -INFINITY, false};
  for (const std::byte rest : {std::byte{0}, std::byte{0xff}}) {
    std::array<std::byte, 4> element = {rest, rest, rest, rest};
    element[bytes.size() - 1] = static_cast<std::byte>(top);
    auto code = static_cast<float>(load_element(type, element.data()));
    if (std::isnan(code)) {  // The codes just below NaN are infinite.
      result.may_be_nan = true;
      code = top < 0x80 ? INFINITY : -INFINITY;
    }
    result = hull(result, Bounds::of((code - zero_point) * scale));
  }
  return result;
}

std::vector<Value> BoundSegment::columns_of(std::initializer_list<Role> roles) const {
  std::vector<Value> values;
  for (const Role role : roles) {
    values.insert(values.end(), columns[role].begin(), columns[role].end());
  }
  return values;
}

std::shared_ptr<const BoundSegment> bind_segment(const Segment& segment,
                                                 std::span<const BoundInput> inputs) {
  return std::make_shared<const BoundSegment>(Binder(segment, inputs).bind());
}

}  // namespace amble::host

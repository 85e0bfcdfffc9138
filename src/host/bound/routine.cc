#include "host/bound/routine.h"

#include <algorithm>
#include <bit>
#include <list>
#include <utility>

#include "base/shape.h"
#include "kernels/tables.h"

namespace amble::host {
namespace {

using kernels::Op;
using kernels::Operand;
using kernels::Step;
using kernels::StepKind;

constexpr int word_size = 4;
constexpr int longest_sum = 32;
constexpr int look_ahead = 32;

// The word that holds a load's bytes, if they lie together and reading it stays in the buffer.
std::optional<ByteAddress> word_of(const BoundSegment& segment, const BoundLoad& load) {
  const int size = static_cast<int>(load.bytes.size());
  ByteAddress word = load.bytes[0];
  for (int byte = 1; byte < size; ++byte) {
    const ByteAddress next = {word.tensor, word.pattern, word.offset + byte};
    if (load.bytes[byte] != next) return std::nullopt;
  }
  if (word.offset % word_size + size <= word_size) word.offset -= word.offset % word_size;
  if (segment.room(word) < word_size) return std::nullopt;
  return word;
}

// The values that must be computed. Those that only a mean is made of are left out.
std::vector<bool> computed_for(const BoundSegment& segment, const std::vector<Value>& roots) {
  if (segment.means.empty()) return needed_by(segment.code, roots);
  std::vector<Instruction> code = segment.code;
  for (const auto& [value, mean] : segment.means) code[value] = {Op::load};
  return needed_by(code, roots);
}

}  // namespace

struct Routine::Tables {
  std::map<int, kernels::CodeTable> codes;  // By the number of the byte table.
  std::list<kernels::Bins> bins;
};

// Writes the steps with a numbered value for each result, then packs the values into registers.
class Routine::Scheduler {
 public:
  Scheduler(const BoundSegment& segment, Routine& routine) : segment_(segment), routine_(routine) {
    routine_.workspace_.resize(
        kernels::lane_group);  // The constant 0, which is every unused operand.
  }

  void schedule(const std::vector<Value>& roots) {
    needed_ = computed_for(segment_, roots);
    results_.resize(needed_.size());
    count_readers(roots);
    for (Value value = 0; value < std::ssize(needed_); ++value) {
      if (!needed_[value] || results_[value] || inner_links_[value]) continue;
      results_[value] = translate(value);
    }
    for (const Value root : roots) {
      const Operand result = *results_[root];
      const bool is_constant = result.lane_mask == 0;
      routine_.outputs_.push_back(is_constant ? emit({.op = Op::sub, .a = result}).place
                                              : result.place);
    }
    allocate_registers();
    routine_.tables_ = tables_;
  }

 private:
  Operand emit(Step step) {
    step.out = static_cast<std::int32_t>(routine_.steps_.size());
    routine_.steps_.push_back(step);
    return {step.out, -1};
  }

  // The operand that holds the running sum, if the instruction adds to one.
  std::optional<Value> sum_so_far(Value value) const {
    const Instruction& instruction = segment_.code[value];
    if (instruction.op == Op::add) return instruction.arguments[0];
    if (instruction.op == Op::mul_add) return instruction.arguments[2];
    return std::nullopt;
  }

  void count_readers(const std::vector<Value>& roots) {
    std::vector<int> uses(needed_.size());
    for (const Value root : roots) ++uses[root];
    for (Value value = 0; value < std::ssize(needed_); ++value) {
      if (!needed_[value]) continue;
      for (const Value operand : segment_.code[value].operands()) ++uses[operand];
      const BoundLoad* load = segment_.load_at(value);
      if (load == nullptr || !load->plain) continue;
      if (const auto word = word_of(segment_, *load)) ++readers_[*word];
    }
    // A long sum is cut into pieces, since a piece's terms all need a register at once.
    std::vector<int> lengths(needed_.size(), 1);
    inner_links_.resize(needed_.size());
    for (Value value = 0; value < std::ssize(needed_); ++value) {
      const std::optional<Value> link = needed_[value] ? sum_so_far(value) : std::nullopt;
      if (!link || uses[*link] > 1 || !sum_so_far(*link) || lengths[*link] == longest_sum) continue;
      inner_links_[*link] = true;
      lengths[value] = lengths[*link] + 1;
    }
  }

  Operand constant(float number) {
    auto& workspace = routine_.workspace_;
    const auto [entry, is_new] =
        constants_.try_emplace(std::bit_cast<std::int32_t>(number), workspace.size());
    if (is_new) workspace.insert(workspace.end(), kernels::lane_group, number);
    return {entry->second, 0};
  }

  // A chain of additions becomes one loop, which adds in the same order.
  Operand translate_sum(Value last) {
    std::vector<Value> chain = {last};
    while (inner_links_[*sum_so_far(chain.back())]) chain.push_back(*sum_so_far(chain.back()));
    std::ranges::reverse(chain);
    Operand total = *results_[*sum_so_far(chain[0])];
    const std::size_t first = routine_.steps_.size();
    bool weighted = true;
    for (const Value link : chain) {
      const auto [op, arguments] = segment_.code[link];
      Operand a = op == Op::add ? constant(1) : *results_[arguments[0]];
      Operand b = *results_[arguments[1]];
      if (b.lane_mask == 0) std::swap(a, b);
      weighted = weighted && a.lane_mask == 0 && b.lane_mask != 0;
      total = emit({.op = Op::mul_add, .a = a, .b = b, .c = total});
    }
    routine_.steps_[first].kind = weighted ? StepKind::weighted_sum : StepKind::sum;
    routine_.steps_[first].offset = static_cast<std::int32_t>(chain.size() - 1);
    return total;
  }

  Operand translate(Value value) {
    const Instruction& instruction = segment_.code[value];
    const std::int32_t argument = instruction.arguments[0];
    if (instruction.op == Op::constant) return constant(std::bit_cast<float>(argument));
    if (sum_so_far(value) && inner_links_[*sum_so_far(value)]) return translate_sum(value);
    if (instruction.op == Op::table) {
      return emit({.kind = StepKind::by_row, .data = segment_.tables[argument].data()});
    }
    if (instruction.op == Op::reduced) {
      return emit({.kind = StepKind::broadcast, .offset = argument});
    }
    if (instruction.op == Op::load) return translate_load(value);
    if (segment_.means.contains(value)) return translate_mean(segment_.means.at(value));
    std::array<Operand, 3> operands = {};
    std::ranges::transform(instruction.operands(), operands.begin(),
                           [&](Value operand) { return *results_[operand]; });
    return emit({.op = instruction.op, .a = operands[0], .b = operands[1], .c = operands[2]});
  }

  Step reading(StepKind kind, ByteAddress address) {
    const auto [entry, is_new] = row_addresses_.try_emplace(address.pattern);
    if (is_new) {
      const Pattern& pattern = segment_.patterns[address.pattern];
      entry->second = emit({.kind = StepKind::by_row, .data = pattern.data()});
    }
    const Pattern& addresses = segment_.patterns[address.pattern];
    const int size = kind == StepKind::fetch_word ? word_size : 1;
    return {.kind = kind,
            .may_adjoin = addresses.size() > 1 && addresses[1] - addresses[0] == size,
            .a = entry->second,
            .tensor = address.tensor,
            .offset = address.offset};
  }

  const kernels::CodeTable& code_table(int number) {
    return tables_->codes.try_emplace(number, segment_.byte_tables[number]).first->second;
  }

  Operand translate_mean(const TableMean& mean) {
    Step step = reading(StepKind::mean_of_bins, mean.first);
    step.data = &tables_->bins.emplace_back(
        kernels::Bins{&code_table(mean.table), mean.offsets, mean.positions});
    return emit(step);
  }

  // Whether to read an 8-bit load through its table. The other way fetches a 32-bit word and takes
  // the byte out of it, which is quicker only if the word also holds bytes of other loads.
  bool is_looked_up(const BoundLoad& load) {
    if (load.values < 0) return false;
    const std::optional<ByteAddress> word = word_of(segment_, load);
    return !load.plain || !word || readers_[*word] == 1;
  }

  // One step can do four look-ups. So up to three later ones of the same kind, if they follow
  // closely, are done together with `first`.
  Operand translate_look_ups(Value first) {
    const BoundLoad& load = *segment_.load_at(first);
    std::vector<Value> group;
    const Value end = std::min<Value>(first + look_ahead, std::ssize(needed_));
    for (Value value = first; value < end && group.size() < 4; ++value) {
      const BoundLoad* other = segment_.load_at(value);
      if (!needed_[value] || results_[value] || other == nullptr || other->values != load.values) {
        continue;
      }
      const ByteAddress address = other->bytes[0];
      if (address.tensor != load.bytes[0].tensor || address.pattern != load.bytes[0].pattern) {
        continue;
      }
      if (is_looked_up(*other)) group.push_back(value);
    }
    for (const Value value : group) {
      const bool leads_four = value == first && group.size() == 4;
      Step step = reading(leads_four ? StepKind::look_up_four : StepKind::look_up,
                          segment_.load_at(value)->bytes[0]);
      step.type = load.type;
      step.plain = load.plain;
      step.zero_point = load.zero_point;
      step.scale = load.scale;
      step.data = &code_table(load.values);
      results_[value] = emit(step);
    }
    return *results_[first];
  }

  Operand translate_load(Value value) {
    const BoundLoad& load = *segment_.load_at(value);
    if (is_looked_up(load)) return translate_look_ups(value);
    const std::optional<ByteAddress> word = word_of(segment_, load);
    const Operand bits = word ? fetch(*word) : assemble(load.bytes);
    if (load.type == ElementType::float32 && load.zero_point == 0 && load.scale == 1) return bits;
    return emit({.kind = StepKind::dequantize,
                 .type = load.type,
                 .a = bits,
                 .offset = word ? load.bytes[0].offset - word->offset : 0,
                 .zero_point = load.zero_point,
                 .scale = load.scale});
  }

  Operand fetch(ByteAddress word) {
    const auto [entry, is_new] = words_.try_emplace(word);
    if (is_new) entry->second = emit(reading(StepKind::fetch_word, word));
    return entry->second;
  }

  Operand assemble(const std::vector<ByteAddress>& bytes) {
    Operand bits;
    for (std::size_t byte = bytes.size(); byte-- > 0;) {
      Step step = reading(StepKind::append_byte, bytes[byte]);
      step.b = bits;
      bits = emit(step);
    }
    return bits;
  }

  void allocate_registers() {
    std::vector<Step>& steps = routine_.steps_;
    std::vector<std::size_t> last_use(steps.size());
    for (std::size_t place = 0; place < steps.size(); ++place) {
      for (const Operand operand : {steps[place].a, steps[place].b, steps[place].c}) {
        if (operand.lane_mask != 0) last_use[operand.place] = place;
      }
    }
    for (const std::int32_t output : routine_.outputs_) last_use[output] = steps.size();

    // Registers start on cache lines.
    auto end = static_cast<std::int32_t>(
        round_up(std::ssize(routine_.workspace_), cache_line / word_size));
    std::vector<std::int32_t> unused;
    for (std::size_t place = 0; place < steps.size(); ++place) {
      for (Operand* operand : {&steps[place].a, &steps[place].b, &steps[place].c}) {
        if (operand->lane_mask == 0) continue;
        const std::int32_t value = std::exchange(operand->place, steps[operand->place].out);
        if (last_use[value] != place) continue;
        unused.push_back(operand->place);
        last_use[value] = steps.size();  // Free it once, even if the step reads it twice.
      }
      if (unused.empty()) unused.push_back(std::exchange(end, end + kernels::lane_count));
      steps[place].out = unused.back();
      unused.pop_back();
    }
    for (std::int32_t& output : routine_.outputs_) output = steps[output].out;
    routine_.workspace_.resize(end);
  }

  const BoundSegment& segment_;
  Routine& routine_;
  std::shared_ptr<Tables> tables_ = std::make_shared<Tables>();
  std::vector<bool> needed_;
  std::vector<bool> inner_links_;  // Partial sums that only the next addition reads.
  std::vector<std::optional<Operand>> results_;
  std::map<std::int32_t, std::int32_t> constants_;
  std::map<ByteAddress, int> readers_;
  std::map<ByteAddress, Operand> words_;
  std::map<int, Operand> row_addresses_;
};

Routine::Routine(std::shared_ptr<const BoundSegment> segment, const std::vector<Value>& values)
    : segment_(std::move(segment)) {
  Scheduler(*segment_, *this).schedule(values);
}

Routine::Routine(const std::shared_ptr<const BoundSegment>& segment,
                 std::initializer_list<Role> roles)
    : Routine(segment, segment->columns_of(roles)) {}

int Routine::run_from(const kernels::Frame& frame, std::int32_t first, std::int32_t end) {
  if (end - first >= kernels::lane_count) {
    kernels::run_steps_from(steps_, frame, first, workspace_.data());
    return kernels::lane_count;
  }
  std::array<std::int32_t, kernels::lane_count> places;
  for (int lane = 0; lane < kernels::lane_count; ++lane) places[lane] = first + lane;
  const int count = end - first;
  run(frame, std::span(places).first(count));
  return count;
}

}  // namespace amble::host

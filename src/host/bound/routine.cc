#include "host/bound/routine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/shape.h"

namespace amble {
namespace {

constexpr int word_size = 4;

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

}  // namespace

// Writes the steps with a numbered value for each result, then packs the values into registers.
class Routine::Scheduler {
 public:
  Scheduler(const BoundSegment& segment, Routine& routine) : segment_(segment), routine_(routine) {
    routine_.workspace_.resize(lane_group);  // The constant 0, which is every unused operand.
  }

  void schedule(const std::vector<Value>& roots) {
    const std::vector<bool> needed = needed_by(segment_.code, roots);
    std::vector<Operand> results(needed.size());
    for (Value value = 0; value < std::ssize(needed); ++value) {
      const BoundLoad* load = segment_.load_at(value);
      if (!needed[value] || load == nullptr || !load->plain) continue;
      if (const auto word = word_of(segment_, *load)) ++readers_[*word];
    }
    for (Value value = 0; value < std::ssize(needed); ++value) {
      if (needed[value]) results[value] = translate(segment_.code[value], results);
    }
    for (const Value root : roots) {
      const Operand result = results[root];
      const bool is_constant = result.lane_mask == 0;
      routine_.outputs_.push_back(is_constant ? emit({.op = Op::sub, .a = result}).place
                                              : result.place);
    }
    allocate_registers();
  }

 private:
  Operand emit(Step step) {
    step.out = static_cast<std::int32_t>(routine_.steps_.size());
    routine_.steps_.push_back(step);
    return {step.out, -1};
  }

  Operand translate(const Instruction& instruction, const std::vector<Operand>& results) {
    const std::int32_t argument = instruction.arguments[0];
    if (instruction.op == Op::constant) {
      auto& workspace = routine_.workspace_;
      workspace.insert(workspace.end(), lane_group, std::bit_cast<float>(argument));
      return {static_cast<std::int32_t>(workspace.size() - lane_group), 0};
    }
    if (instruction.op == Op::table) {
      return emit({.kind = StepKind::by_row, .data = segment_.tables[argument].data()});
    }
    if (instruction.op == Op::reduced)
      return emit({.kind = StepKind::broadcast, .offset = argument});
    if (instruction.op == Op::load) return translate(segment_.loads[argument]);
    std::array<Operand, 3> operands = {};
    std::ranges::transform(instruction.operands(), operands.begin(),
                           [&](Value operand) { return results[operand]; });
    return emit({.op = instruction.op, .a = operands[0], .b = operands[1], .c = operands[2]});
  }

  Step reading(StepKind kind, ByteAddress address) {
    const auto [entry, is_new] = row_addresses_.try_emplace(address.pattern);
    if (is_new) {
      const Pattern& pattern = segment_.patterns[address.pattern];
      entry->second = emit({.kind = StepKind::by_row, .data = pattern.data()});
    }
    return {.kind = kind, .a = entry->second, .tensor = address.tensor, .offset = address.offset};
  }

  // Bytes that share a word share its fetch. A lone byte is cheaper through its table.
  Operand translate(const BoundLoad& load) {
    const std::optional<ByteAddress> word = word_of(segment_, load);
    if (load.values >= 0 && (!load.plain || !word || readers_[*word] == 1)) {
      Step step = reading(StepKind::look_up, load.bytes[0]);
      step.data = segment_.byte_tables[load.values].data();
      return emit(step);
    }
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

    auto end = static_cast<std::int32_t>(routine_.workspace_.size());
    std::vector<std::int32_t> unused;
    for (std::size_t place = 0; place < steps.size(); ++place) {
      for (Operand* operand : {&steps[place].a, &steps[place].b, &steps[place].c}) {
        if (operand->lane_mask == 0) continue;
        const std::int32_t value = std::exchange(operand->place, steps[operand->place].out);
        if (last_use[value] != place) continue;
        unused.push_back(operand->place);
        last_use[value] = steps.size();  // Free it once, even if the step reads it twice.
      }
      if (unused.empty()) unused.push_back(std::exchange(end, end + lane_count));
      steps[place].out = unused.back();
      unused.pop_back();
    }
    for (std::int32_t& output : routine_.outputs_) output = steps[output].out;
    routine_.workspace_.resize(end);
  }

  const BoundSegment& segment_;
  Routine& routine_;
  std::map<ByteAddress, int> readers_;
  std::map<ByteAddress, Operand> words_;
  std::map<int, Operand> row_addresses_;
};

Routine::Routine(std::shared_ptr<const BoundSegment> segment, std::initializer_list<Role> roles)
    : segment_(std::move(segment)) {
  std::vector<Value> roots;
  for (const Role role : roles) {
    roots.insert(roots.end(), segment_->columns[role].begin(), segment_->columns[role].end());
  }
  Scheduler(*segment_, *this).schedule(roots);
}

}  // namespace amble

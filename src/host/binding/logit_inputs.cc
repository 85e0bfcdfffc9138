#include "host/binding/logit_inputs.h"

#include <bit>
#include <set>

namespace amble::host {
namespace {

using kernels::Op;

constexpr int computed = -1;

// For each instruction, the input that its value is an unchanged element of, or `computed`.
// `reduced` has the same for each of the program's reductions.
std::vector<int> origins_of(const Segment& segment, const std::vector<int>& reduced) {
  std::vector<int> origins;
  origins.reserve(segment.code.size());
  const auto shared = [&](Value a, Value b) {
    return origins[a] == origins[b] ? origins[a] : computed;
  };
  for (const auto& [op, arguments] : segment.code) {
    int origin = computed;
    if (op == Op::load) origin = arguments[0];
    if (op == Op::reduced) origin = reduced[arguments[0]];
    if (op == Op::max || op == Op::min) origin = shared(arguments[0], arguments[1]);
    if (op == Op::select) origin = shared(arguments[1], arguments[2]);
    origins.push_back(origin);
  }
  return origins;
}

// The maximum of an input's elements is one of them too.
std::vector<int> origins_of_reductions(const RowProgram& program) {
  std::vector<int> reduced;
  reduced.reserve(program.reductions.size());
  for (const Reduction& reduction : program.reductions) {
    std::set<int> origins;
    for (const Segment& segment : reduction.terms.segments) {
      origins.insert(origins_of(segment, reduced)[segment.columns[Role::scores][0]]);
    }
    const bool selects = reduction.op == Op::max || reduction.op == Op::min;
    reduced.push_back(selects && origins.size() == 1 ? *origins.begin() : computed);
  }
  return reduced;
}

class UseFinder {
 public:
  explicit UseFinder(const RowProgram& program) : reduced_(origins_of_reductions(program)) {
    for (std::size_t i = 0; i < reduced_.size(); ++i) {
      const std::set<int> terms = add(program.reductions[i].terms);
      if (reduced_[i] == computed) used_otherwise_.insert(terms.begin(), terms.end());
    }
    used_otherwise_.merge(add(program.detections));
    for (const TensorSheet& tensor : program.tensors) {
      for (const int input : add(tensor.values)) {
        // Such a program leaves its last sigmoid to the decoder.
        if (program.holds_logits) {
          activate(input, Activation::sigmoid);
        } else {
          used_otherwise_.insert(input);
        }
      }
    }
  }

  Activations result() const {
    Activations found = activations_;
    std::erase_if(found, [&](const auto& entry) { return used_otherwise_.contains(entry.first); });
    return found;
  }

 private:
  // Notes what the sheet's instructions do, and returns the origins of its columns.
  std::set<int> add(const Sheet& sheet) {
    std::set<int> results;
    for (const Segment& segment : sheet.segments) {
      const std::vector<int> origins = origins_of(segment, reduced_);
      for (std::size_t i = 0; i < segment.code.size(); ++i) {
        if (origins[i] == computed) add_use(segment, segment.code[i], origins);
      }
      for (const std::vector<Value>& columns : segment.columns.items) {
        for (const Value column : columns) results.insert(origins[column]);
      }
    }
    return results;
  }

  void add_use(const Segment& segment, const Instruction& instruction,
               const std::vector<int>& origins) {
    const std::span<const Value> operands = instruction.operands();
    const Op op = instruction.op;
    const bool compares = op == Op::less || op == Op::less_equal || op == Op::equal;
    if (compares && origins[operands[0]] == origins[operands[1]]) return;
    const bool shifts = op == Op::sub && segment.code[operands[1]].op == Op::softmax_shift;
    if (op == Op::sigmoid) return activate(origins[operands[0]], Activation::sigmoid);
    if (op == Op::softmax_shift || shifts) {
      return activate(origins[operands[0]], Activation::softmax);
    }
    for (const Value operand : operands) used_otherwise_.insert(origins[operand]);
  }

  void activate(int input, Activation activation) {
    if (activations_.try_emplace(input, activation).first->second != activation) {
      used_otherwise_.insert(input);
    }
  }

  std::vector<int> reduced_;
  Activations activations_;
  std::set<int> used_otherwise_ = {computed};
};

void leave_out(Segment& segment, const std::vector<int>& reduced, const Activations& done) {
  const std::vector<int> origins = origins_of(segment, reduced);
  std::vector<Instruction> code;
  const auto add = [&](const Instruction& instruction) {
    code.push_back(instruction);
    return static_cast<Value>(code.size() - 1);
  };
  const Value least = add({Op::constant, {std::bit_cast<std::int32_t>(least_probability)}});
  std::vector<Value> moved_to;
  moved_to.reserve(segment.code.size());
  for (Instruction instruction : segment.code) {
    const auto& [op, arguments] = instruction;
    if (op == Op::sigmoid && done.contains(origins[arguments[0]])) {
      moved_to.push_back(moved_to[arguments[0]]);
      continue;
    }
    const auto input = op == Op::load ? done.find(arguments[0]) : done.end();
    for (int i = 0; i < kernels::operand_count(op); ++i) {
      instruction.arguments[i] = moved_to[arguments[i]];
    }
    Value value = add(instruction);
    if (input != done.end() && input->second == Activation::softmax) {
      value = add({Op::log, {add({Op::max, {value, least}})}});
    }
    moved_to.push_back(value);
  }
  segment.code = std::move(code);
  for (std::vector<Value>& columns : segment.columns.items) {
    for (Value& column : columns) column = moved_to[column];
  }
}

}  // namespace

Activations logit_inputs(const RowProgram& program) {
  return UseFinder(program).result();
}

RowProgram without_activations(RowProgram program, const Activations& done) {
  const std::vector<int> reduced = origins_of_reductions(program);
  const auto rewrite = [&](Sheet& sheet) {
    for (Segment& segment : sheet.segments) leave_out(segment, reduced, done);
  };
  for (Reduction& reduction : program.reductions) rewrite(reduction.terms);
  rewrite(program.detections);
  for (TensorSheet& tensor : program.tensors) rewrite(tensor.values);
  if (done.size() == program.inputs.size()) program.holds_logits = false;
  return program;
}

}  // namespace amble::host

#include "fuse/trace/detections.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/shape.h"
#include "graph/operators.h"
#include "host/program/score_columns.h"
#include "host/program/selector.h"

namespace amble::fuse {
namespace {

using host::Builder;
using host::ByRole;
using host::Role;
using host::Value;
using kernels::Op;

using Columns = ByRole<std::vector<Value>>;

constexpr std::int64_t most_classes = 4096;
constexpr std::size_t most_levels = 2;

// A value as f(max(cores)), where f never falls.
struct Rising {
  std::set<Value> cores;
  std::vector<std::pair<Op, std::int32_t>> function;  // Each step, with its constant's bits.
};

bool never_falls(Op op, float constant) {
  if (op == Op::mul || op == Op::div) return constant > 0;
  const auto ops = {Op::add,  Op::sub, Op::min,  Op::max,   Op::sigmoid, Op::exp,  Op::log,
                    Op::sqrt, Op::erf, Op::tanh, Op::round, Op::floor,   Op::ceil, Op::to_float16};
  return std::ranges::count(ops, op) > 0;
}

Rising as_rising(const Builder& builder, Value value);

// For a maximum of values that are all one function of their cores, or else for `value` alone.
Rising as_maximum(const Builder& builder, Value value) {
  // A fold leans to the left, so that side is walked in a loop.
  std::vector<Value> parts;
  Value rest = value;
  const auto is_max = [&](Value v) {
    const host::Instruction& i = builder.code()[v];
    return i.op == Op::max && !builder.as_constant(i.arguments[0]) &&
           !builder.as_constant(i.arguments[1]);
  };
  for (; is_max(rest); rest = builder.code()[rest].arguments[0]) {
    parts.push_back(builder.code()[rest].arguments[1]);
  }
  if (parts.empty()) return {{value}};
  Rising all = as_rising(builder, rest);
  for (const Value part : parts) {
    Rising one = as_rising(builder, part);
    if (one.function != all.function) return {{value}};
    all.cores.merge(one.cores);
  }
  return all;
}

Rising as_rising(const Builder& builder, Value value) {
  decltype(Rising::function) outermost_first;
  while (true) {
    auto [op, arguments] = builder.code()[value];
    const bool commutes = op == Op::add || op == Op::mul || op == Op::min || op == Op::max;
    if (commutes && builder.as_constant(arguments[0])) std::swap(arguments[0], arguments[1]);
    const std::optional<float> constant =
        kernels::operand_count(op) == 2 ? builder.as_constant(arguments[1]) : 0.0f;
    if (!constant || !never_falls(op, *constant)) break;
    outermost_first.emplace_back(op, std::bit_cast<std::int32_t>(*constant));
    value = arguments[0];
  }
  Rising rising = as_maximum(builder, value);
  rising.function.insert(rising.function.end(), outermost_first.rbegin(), outermost_first.rend());
  return rising;
}

class DetectionTracer {
 public:
  DetectionTracer(TraceContext& context, const Task& task, const ByRole<host::Cells>& cells)
      : context_(context), task_(task), cells_(cells) {}

  // Traces behind the TopK levels found so far, and goes on to the next one if it meets it.
  std::optional<Obstacle> trace(std::int64_t rows) {
    functions_.clear();
    auto sheet =
        trace_sheet(context_, rows, levels_, [&](Tracer& tracer) { return columns(tracer); });
    if (const auto* obstacle = std::get_if<Obstacle>(&sheet)) {
      return obstacle->chooses_rows ? trace_behind(*obstacle->node, rows) : *obstacle;
    }
    context_.program.detections = std::get<host::Sheet>(std::move(sheet));
    host::Selection& selection = context_.program.selection;
    for (const TopKLevel& level : levels_) {
      std::int32_t& kept = level.classes > 1 ? selection.pairs : selection.rows;
      if (kept == 0 || level.kept < kept) kept = static_cast<std::int32_t>(level.kept);
    }
    return std::nullopt;
  }

 private:
  // The ways to see a TopK's input as rows by classes, the most useful first.
  std::vector<TopKLevel> readings(const graph::Node& node, std::int64_t kept) const {
    const TraceContext::TensorInfo* source = &context_.info(node.inputs[0]);
    const std::int64_t length = source->type->shape.back();
    const auto is_flat = [&] { return std::ranges::count(source->type->shape, length) > 0; };
    while (is_flat() && source->producer != nullptr &&
           (graph::reshapes(*source->producer) || source->producer->is("Sigmoid")) &&
           context_.info(source->producer->inputs[0]).type != nullptr) {
      source = &context_.info(source->producer->inputs[0]);
    }
    Shape shape = source->type->shape;
    std::erase(shape, 1);
    std::vector<TopKLevel> found;
    for (const bool classes_first : {false, true}) {
      if (!levels_.empty() || shape.size() < 2) break;
      const std::int64_t classes = classes_first ? shape.front() : shape.back();
      if (classes > most_classes || length % classes != 0) continue;
      found.push_back({&node, kept, length / classes, classes, classes_first});
    }
    found.push_back({&node, kept, length});
    return found;
  }

  std::optional<Obstacle> trace_behind(const graph::Node& node, std::int64_t kept) {
    if (levels_.size() == most_levels) {
      return Obstacle{levels_[0].node, "it follows too many others"};
    }
    std::string reason;
    const std::vector<TopKLevel> outer = levels_;
    for (const TopKLevel& level : readings(node, kept)) {
      levels_ = outer;
      levels_.push_back(level);
      try {
        return trace(level.rows);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported || !outer.empty()) throw;
        reason = error.what();
      }
    }
    return Obstacle{&node, reason};
  }

  Columns task_columns(Tracer& tracer) const {
    Columns columns;
    for (std::size_t role = 0; role < columns.items.size(); ++role) {
      const host::Cells& part = cells_.items[role];
      if (part.columns.empty()) continue;
      const host::Index rows = tracer.by_row(part.rows);
      for (const std::int32_t column : part.columns) {
        columns.items[role].push_back(tracer.value(part.tensor, rows + column));
      }
    }
    host::make_class_scores(task_, tracer.builder(), columns);
    return columns;
  }

  // `use` numbers the kind of value. Only one function for all rows keeps their order.
  std::set<Value> cores_of(Tracer& tracer, Value value, int use) {
    if (tracer.stopped()) return {};
    Rising rising = as_rising(tracer.builder(), value);
    if (functions_.try_emplace(use, rising.function).first->second != rising.function) {
      refuse_order(tracer);
    }
    return std::move(rising.cores);
  }

  std::set<Value> key_cores(Tracer& tracer, std::size_t level) {
    const Value key = tracer.value(levels_[level].node->inputs[0], tracer.chosen_element(level));
    return cores_of(tracer, key, static_cast<int>(level));
  }

  // A walk that has stopped gives placeholders, which prove nothing.
  static void refuse_order(const Tracer& tracer) {
    if (tracer.stopped()) return;
    fail(ErrorCode::unsupported, "the task's score may fall as its key rises");
  }

  // The scores become a column for each class. All else must be the same for every class.
  Columns pair_columns(Tracer& tracer) {
    Columns all = task_columns(tracer);
    if (all[Role::scores].size() != 1) refuse_order(tracer);
    std::vector<Value> scores;
    std::vector<Value> classes;
    bool classes_count_up = true;
    for (int column = 0; column < levels_[0].classes; ++column) {
      tracer.set_class(column);
      Columns own = task_columns(tracer);
      scores.push_back(own[Role::scores][0]);
      classes.push_back(own[Role::classes].empty() ? tracer.builder().constant(0)
                                                   : own[Role::classes][0]);
      classes_count_up = classes_count_up && tracer.builder().as_constant(classes.back()) == column;
      if (key_cores(tracer, 0) != cores_of(tracer, scores.back(), score_use)) refuse_order(tracer);
      if (tracer.stopped()) return all;
      own[Role::scores] = all[Role::scores];
      own[Role::classes] = all[Role::classes];
      if (own.items != all.items) fail(ErrorCode::unsupported, "a box differs by class");
    }
    all[Role::scores] = scores;
    all[Role::classes] = classes_count_up ? std::vector<Value>() : classes;
    return all;
  }

  Columns columns(Tracer& tracer) {
    if (levels_.empty()) return task_columns(tracer);
    Columns all = levels_[0].classes > 1 ? pair_columns(tracer) : task_columns(tracer);
    if (!all[Role::objectness].empty()) refuse_order(tracer);
    std::set<Value> cores;
    for (const Value score : all[Role::scores]) cores.merge(cores_of(tracer, score, score_use));
    for (std::size_t level = 0; level < levels_.size(); ++level) {
      if (levels_[level].classes == 1 && cores != key_cores(tracer, level)) refuse_order(tracer);
    }
    return all;
  }

  static constexpr int score_use = -1;

  TraceContext& context_;
  const Task& task_;
  const ByRole<host::Cells>& cells_;
  std::vector<TopKLevel> levels_;
  std::map<int, decltype(Rising::function)> functions_;
};

}  // namespace

std::optional<Obstacle> trace_detections(TraceContext& context, const Task& task,
                                         const ByRole<host::Cells>& cells) {
  return DetectionTracer(context, task, cells).trace(std::ssize(cells[Role::boxes].rows));
}

}  // namespace amble::fuse

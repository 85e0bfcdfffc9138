#include "fuse/trace/tracer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "fuse/trace/integers.h"
#include "fuse/trace/rules.h"

namespace amble::fuse {
namespace {

using graph::Node;
using host::ByRole;
using host::Index;
using host::Pattern;
using host::Sheet;
using host::Value;

// Past these budgets a dense graph is the better way to run a tail.
constexpr std::size_t most_segments = 256;
constexpr std::size_t most_instructions = 400'000;
constexpr std::size_t most_steps_of_the_walk = 2'000'000;
constexpr std::size_t most_rows_visited = std::size_t{1} << 29;
// Enough for the four corners of one Resize behind another, but not for a window of 3 by 3.
constexpr std::size_t most_repeats = 8;
constexpr int most_depth = 600;
constexpr std::size_t longest_unrolled_fold = 32768;

// A fold that all rows share is worth a pass of its own from this length on.
constexpr std::size_t shortest_shared_fold = 32;

// What every rule takes for granted. Empty if it holds.
std::string general_refusal(const graph::Graph& graph, const Node& node) {
  if (find_rule(node) == nullptr) return "no rule traces this operator";
  for (const auto* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) {
      if (name.empty() || graph.fixed_type(name) != nullptr) continue;
      return text("the shape of '{}' is known only when the graph runs", name);
    }
  }
  const bool empty = element_count(graph.types.at(node.inputs[0]).shape) == 0;
  return empty && !node.is("Concat") ? "its input has no elements" : "";
}

}  // namespace

TraceContext::TraceContext(const graph::Graph& graph, const std::set<const Node*>& dense_nodes) {
  for (const std::string& input : graph.inputs) tensors_[input] = {};
  for (const auto& [name, constant] : graph.constants) tensors_[name].constant = constant.get();
  for (const Node& node : graph.nodes) {
    const auto is_after = [&](const std::string& input) { return tensors_[input].after_top_k; };
    const bool after_top_k = node.op == "TopK" || std::ranges::any_of(node.inputs, is_after);
    const Node* producer = dense_nodes.contains(&node) ? nullptr : &node;
    for (int i = 0; i < std::ssize(node.outputs); ++i) {
      tensors_[node.outputs[i]] = {.producer = producer, .output = i, .after_top_k = after_top_k};
    }
  }
  for (const auto& [name, type] : graph.types) {
    if (type.fixed()) tensors_[name].type = &type;
  }
  for (const Node& node : graph.nodes) {
    std::string reason = general_refusal(graph, node);
    if (!reason.empty()) refusals_[&node] = std::move(reason);
  }
  for (const auto& [node, hazard] : find_integer_hazards(graph)) {
    if (hazard == IntegerHazard::wraps) {
      wrapping_.insert(node);
    } else {
      refusals_.emplace(node, "its integers may pass 2^24, where float32 is no longer exact");
    }
  }
}

const std::string* TraceContext::refusal(const Node& node) const {
  const auto found = refusals_.find(&node);
  return found == refusals_.end() ? nullptr : &found->second;
}

int TraceContext::input_number(const std::string& tensor) {
  std::vector<host::NamedShape>& inputs = program.inputs;
  const auto place = std::ranges::find(inputs, tensor, &host::NamedShape::name) - inputs.begin();
  if (place == std::ssize(inputs)) {
    inputs.push_back({tensor, info(tensor).type->shape, info(tensor).type->type});
  }
  return static_cast<int>(place);
}

Tracer::Tracer(TraceContext& context, std::vector<std::int32_t> rows, std::int64_t sheet_rows,
               std::vector<TopKLevel> levels)
    : context_(context),
      rows_(std::move(rows)),
      sheet_rows_(sheet_rows),
      levels_(std::move(levels)) {}

Value Tracer::constant_element(const Tensor& tensor, Index element) {
  const std::int64_t size = element_size(tensor.type);
  const auto at = [&](std::int64_t entry) {
    return static_cast<float>(
        load_element(tensor.type, &tensor.bytes[(entry + element.offset) * size]));
  };
  if (element.uniform()) return builder_.constant(at(0));
  const Pattern& pattern = indices().pattern(element.pattern);
  context_.rows_visited += pattern.size();
  std::vector<float> numbers(pattern.size());
  std::ranges::transform(pattern, numbers.begin(), at);
  return builder_.table(std::move(numbers), indices().domain(element));
}

Value Tracer::stop(Obstacle obstacle) {
  if (!stopped()) obstacle_ = std::move(obstacle);
  return placeholder();
}

// Every step is exact, since the period is a power of two.
Value Tracer::wrapped(Value integer, ElementType type) {
  using kernels::Op;
  const CodeRange range = code_range(type);
  const Value period = builder_.constant(static_cast<float>(range.highest - range.lowest + 1));
  const Value turns = builder_.apply(Op::floor, builder_.apply(Op::div, integer, period));
  const Value rest = builder_.apply(Op::sub, integer, builder_.apply(Op::mul, turns, period));
  if (range.lowest == 0) return rest;
  const Value highest = builder_.constant(static_cast<float>(range.highest));
  return builder_.apply(Op::select, builder_.apply(Op::less, highest, rest),
                        builder_.apply(Op::sub, rest, period), rest);
}

Value Tracer::computed_element(const Node& node, int output, Index element) {
  if (const std::string* reason = context_.refusal(node)) return stop({&node, *reason});
  if (depth_ >= most_depth || values_.size() > most_steps_of_the_walk ||
      context_.instructions + builder_.code().size() > most_instructions ||
      context_.rows_visited > most_rows_visited) {
    return stop({nullptr, text("the row program passes its budget at {}", node.label())});
  }
  const Site site(*this, node, output, element);
  ++depth_;
  Value result = 0;
  try {
    result = (*find_rule(node))(site);
  } catch (const std::out_of_range&) {
    // Rules index a node's attributes with at(), since ONNX's checker lets some bad ones pass.
    result = site.block("its attributes and shapes do not fit together");
  }
  --depth_;
  return context_.wraps(node) ? wrapped(result, site.output_type().type) : result;
}

Value Tracer::value(const std::string& tensor, Index element) {
  if (stopped()) return placeholder();
  const TraceContext::TensorInfo& info = context_.info(tensor);
  if (info.type == nullptr) {
    return stop({nullptr, text("the shape of '{}' is known only when the graph runs", tensor)});
  }
  const std::tuple key(static_cast<const void*>(&info), element, info.after_top_k ? class_ : 0);
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  if (element.offset < 0 || indices().highest(element) >= element_count(info.type->shape)) {
    return stop({nullptr, text("an index lies outside '{}'", tensor)});
  }
  Value result = 0;
  if (info.constant != nullptr) {
    result = constant_element(*info.constant, element);
  } else if (info.producer == nullptr) {
    result = builder_.load(context_.input_number(tensor), element);
  } else {
    result = computed_element(*info.producer, info.output, element);
  }
  values_.emplace(key, result);
  return result;
}

Index Tracer::mapped(Index index, const std::function<std::int64_t(std::int64_t)>& function) {
  if (stopped()) return {};
  context_.rows_visited += indices().pattern(index.pattern).size();
  return indices().mapped(index, function);
}

bool Tracer::is_repeated(const Node& node, Index element) {
  std::set<std::int32_t>& patterns = asked_patterns_[&node];
  patterns.insert(element.pattern);
  return patterns.size() > most_repeats;
}

Index Tracer::by_row(const Pattern& entries) {
  if (!levels_.empty()) return indices().intern(entries, 1);
  Pattern own(rows_.size());
  std::ranges::transform(rows_, own.begin(), [&](std::int32_t row) { return entries[row]; });
  return indices().intern(std::move(own));
}

// The places of a level's result. Past the last level, they are the segment's rows.
Index Tracer::places(std::size_t level) {
  const auto [entry, is_new] = places_.try_emplace(level);
  if (!is_new) return entry->second;
  entry->second = level == levels_.size() ? indices().intern(rows_)
                                          : indices().intern(host::counting(levels_[level].kept),
                                                             static_cast<int>(level + 1));
  return entry->second;
}

Index Tracer::chosen_element(std::size_t level) {
  const TopKLevel& top_k = levels_[level];
  const Index row = places(level + 1);
  const std::int64_t column = level == 0 ? class_ : 0;
  if (top_k.classes_first) return row + column * top_k.rows;
  return indices().scaled(row, top_k.classes) + column;
}

Index Tracer::chosen_element(const Node& top_k, Index place) {
  const std::size_t domain = indices().domain(place);
  const std::size_t level = domain == 0 ? levels_.size() : domain - 1;
  if (!place.uniform() && place == places(level)) {
    if (domain == 0 && std::ssize(rows_) == sheet_rows_) {
      stop({.node = &top_k,
            .reason = "a TopK is fused only where it chooses the rows of a detect task",
            .chooses_rows = true});
      return {};
    }
    if (domain > 0 && levels_[level].node == &top_k) return chosen_element(level);
  }
  stop({&top_k, "its results are not the rows of the task"});
  return {};
}

Value Tracer::fold(const Node& node, kernels::Op op, Index first,
                   const std::function<Pattern()>& offsets, const Term& term) {
  if (stopped()) return placeholder();
  const bool after_top_k = context_.info(node.outputs[0]).after_top_k;
  const std::tuple key(&node, op, first, after_top_k ? class_ : 0);
  if (const auto found = folds_.find(key); found != folds_.end()) return found->second;
  const Pattern steps = offsets();

  if (first.uniform() && steps.size() >= shortest_shared_fold && !after_top_k) {
    const std::tuple shared_key(&node, op, first.offset);
    if (!context_.reduction_numbers.contains(shared_key)) {
      auto terms = trace_sheet(context_, std::ssize(steps), {}, [&](Tracer& tracer) {
        return ByRole<std::vector<Value>>{{{{term(tracer, tracer.by_row(steps) + first.offset)}}}};
      });
      if (auto* obstacle = std::get_if<Obstacle>(&terms)) return stop(std::move(*obstacle));
      context_.reduction_numbers[shared_key] = static_cast<int>(context_.program.reductions.size());
      context_.program.reductions.push_back({op, std::get<Sheet>(std::move(terms))});
    }
    return folds_[key] = builder_.reduced(context_.reduction_numbers[shared_key]);
  }
  if (steps.size() > longest_unrolled_fold) {
    return stop({&node, "it reduces over too many elements"});
  }
  Value result = term(*this, first + steps[0]);
  for (std::size_t i = 1; i < steps.size() && !stopped(); ++i) {
    result = builder_.apply(op, result, term(*this, first + steps[i]));
  }
  return folds_[key] = result;
}

std::int64_t Tracer::common(const Node& node, Index groups) {
  if (groups.uniform() || stopped()) return groups.offset;
  if (indices().domain(groups) != 0) {
    stop({&node, "it joins the results of a TopK to others"});
  } else {
    row_groups_ = RowGroups{&node, indices().pattern(groups.pattern)};
  }
  return groups.offset;
}

host::Segment Tracer::finish(ByRole<std::vector<Value>> columns) {
  host::Segment segment = builder_.finish(rows_, std::move(columns));
  context_.instructions += segment.code.size();
  return segment;
}

std::variant<Sheet, Obstacle> trace_sheet(
    TraceContext& context, std::int64_t rows, const std::vector<TopKLevel>& levels,
    const std::function<ByRole<std::vector<Value>>(Tracer&)>& columns, bool may_split) {
  Sheet sheet{.rows = static_cast<std::int32_t>(rows)};
  std::vector<Pattern> pending = {host::counting(rows)};
  while (!pending.empty()) {
    const Pattern own = std::move(pending.back());
    pending.pop_back();
    Tracer tracer(context, own, rows, levels);
    ByRole<std::vector<Value>> values = columns(tracer);
    if (tracer.obstacle()) return *tracer.obstacle();
    if (!tracer.row_groups()) {
      sheet.segments.push_back(tracer.finish(std::move(values)));
      continue;
    }
    const auto& [node, group_of_row] = *tracer.row_groups();
    std::map<std::int32_t, Pattern, std::greater<>> groups;
    for (std::size_t i = 0; i < own.size(); ++i) groups[group_of_row[i]].push_back(own[i]);
    if (!may_split || sheet.segments.size() + pending.size() + groups.size() > most_segments) {
      return Obstacle{node, "it takes the rows from too many tensors"};
    }
    for (auto& [group, members] : groups) pending.push_back(std::move(members));
  }
  return sheet;
}

}  // namespace amble::fuse

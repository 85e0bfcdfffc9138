#include "fuse/trace/tracer.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "fuse/trace/rules.h"

namespace amble {
namespace {

// Past these budgets a dense graph is the better way to run a tail.
constexpr std::size_t most_segments = 256;
constexpr std::size_t most_instructions = 400'000;
constexpr std::size_t most_steps_of_the_walk = 2'000'000;
constexpr int most_depth = 600;
constexpr std::size_t longest_unrolled_fold = 32768;

// A fold that all rows share is worth a pass of its own from this length on.
constexpr std::size_t shortest_shared_fold = 32;

}  // namespace

TraceContext::TraceContext(const Graph& graph, const std::set<const Node*>& dense_nodes) {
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
    const auto is_fixed = [](std::int64_t extent) { return extent >= 0; };
    if (std::ranges::all_of(type.shape, is_fixed)) tensors_[name].type = &type;
  }
}

int TraceContext::input_number(const std::string& tensor) {
  std::vector<Port>& inputs = program.inputs;
  const auto place = std::ranges::find(inputs, tensor, &Port::name) - inputs.begin();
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
  std::vector<float> numbers(pattern.size());
  std::ranges::transform(pattern, numbers.begin(), at);
  return builder_.table(std::move(numbers), indices().domain(element));
}

Value Tracer::computed_element(const TraceContext::TensorInfo& info, Index element) {
  const Node& node = *info.producer;
  const Rule* rule = find_rule(node);
  if (rule == nullptr) throw Blocked{&node, "no rule traces this operator"};
  if (++depth_ > most_depth || values_.size() > most_steps_of_the_walk ||
      context_.instructions + builder_.code().size() > most_instructions) {
    throw Blocked{nullptr, text("the row program passes its budget at {}", node.label())};
  }
  try {
    const Value result = (*rule)(Site(*this, node, info.output, element));
    --depth_;
    return result;
  } catch (const std::out_of_range&) {
    throw Blocked{&node, "its attributes and shapes do not fit together"};
  }
}

Value Tracer::value(const std::string& tensor, Index element) {
  const TraceContext::TensorInfo& info = context_.info(tensor);
  if (info.type == nullptr) {
    throw Blocked{nullptr, text("the shape of '{}' is known only when the graph runs", tensor)};
  }
  const std::tuple key(static_cast<const void*>(&info), element, info.after_top_k ? class_ : 0);
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  const Shape& shape = info.type->shape;
  const std::int64_t size =
      std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  if (element.offset < 0 || indices().highest(element) >= size) {
    throw Blocked{nullptr, text("an index lies outside '{}'", tensor)};
  }
  Value result = 0;
  if (info.constant != nullptr) {
    result = constant_element(*info.constant, element);
  } else if (info.producer == nullptr) {
    result = builder_.load(context_.input_number(tensor), element);
  } else {
    result = computed_element(info, element);
  }
  values_.emplace(key, result);
  return result;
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
                                          : indices().intern(counting(levels_[level].kept),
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
    if (domain == 0 && std::ssize(rows_) == sheet_rows_) throw ReachedTopK{&top_k};
    if (domain > 0 && levels_[level].node == &top_k) return chosen_element(level);
  }
  throw Blocked{&top_k, "its results are not the rows of the task"};
}

Value Tracer::fold(const Node& node, Op op, Index first, const std::function<Pattern()>& offsets,
                   const Term& term) {
  const bool after_top_k = context_.info(node.outputs[0]).after_top_k;
  const std::tuple key(&node, op, first, after_top_k ? class_ : 0);
  if (const auto found = folds_.find(key); found != folds_.end()) return found->second;
  const Pattern steps = offsets();
  if (steps.empty()) throw Blocked{&node, "it reduces over no elements"};
  if (first.uniform() && steps.size() >= shortest_shared_fold && !after_top_k) {
    const std::tuple shared_key(&node, op, first.offset);
    if (!context_.reduction_numbers.contains(shared_key)) {
      Sheet terms = trace_sheet(context_, std::ssize(steps), {}, [&](Tracer& tracer) {
        return ByRole<std::vector<Value>>{{{{term(tracer, tracer.by_row(steps) + first.offset)}}}};
      });
      context_.reduction_numbers[shared_key] = static_cast<int>(context_.program.reductions.size());
      context_.program.reductions.push_back({op, std::move(terms)});
    }
    return folds_[key] = builder_.reduced(context_.reduction_numbers[shared_key]);
  }
  if (steps.size() > longest_unrolled_fold) {
    throw Blocked{&node, "it reduces over too many elements"};
  }
  Value result = term(*this, first + steps[0]);
  for (std::size_t i = 1; i < steps.size(); ++i) {
    result = builder_.apply(op, result, term(*this, first + steps[i]));
  }
  return folds_[key] = result;
}

std::int64_t Tracer::common(const Node& node, Index groups) {
  if (groups.uniform()) return groups.offset;
  if (indices().domain(groups) != 0) {
    throw Blocked{&node, "it joins the results of a TopK to others"};
  }
  throw SplitRows{&node, indices().pattern(groups.pattern)};
}

Segment Tracer::finish(ByRole<std::vector<Value>> columns) {
  Segment segment = builder_.finish(rows_, std::move(columns));
  context_.instructions += segment.code.size();
  return segment;
}

Sheet trace_sheet(TraceContext& context, std::int64_t rows, const std::vector<TopKLevel>& levels,
                  const std::function<ByRole<std::vector<Value>>(Tracer&)>& columns,
                  bool may_split) {
  Sheet sheet{.rows = static_cast<std::int32_t>(rows)};
  std::vector<Pattern> pending = {counting(rows)};
  while (!pending.empty()) {
    const Pattern own = std::move(pending.back());
    pending.pop_back();
    try {
      Tracer tracer(context, own, rows, levels);
      sheet.segments.push_back(tracer.finish(columns(tracer)));
    } catch (const SplitRows& split) {
      std::map<std::int32_t, Pattern, std::greater<>> groups;
      for (std::size_t i = 0; i < own.size(); ++i) groups[split.groups[i]].push_back(own[i]);
      if (!may_split || sheet.segments.size() + pending.size() + groups.size() > most_segments) {
        throw Blocked{split.node, "it takes the rows from too many sources"};
      }
      for (auto& [group, members] : groups) pending.push_back(std::move(members));
    }
  }
  return sheet;
}

}  // namespace amble

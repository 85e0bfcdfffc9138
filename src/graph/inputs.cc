#include "graph/inputs.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/element.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/edit.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

// Whether the sizes that `stated` fixes are those of `shape`.
bool admits(const Shape& stated, const Shape& shape) {
  return std::ranges::equal(stated, shape, [](auto a, auto b) { return a < 0 || a == b; });
}

void require_input(const Graph& graph, const std::string& name, std::string_view flag) {
  if (std::ranges::count(graph.inputs, name) > 0) return;
  fail(ErrorCode::invalid_argument, "{} names '{}', but the inputs are {}", flag, name,
       join(graph.inputs));
}

void take_from_head(Graph& graph, const Graph& head) {
  const std::vector<std::string> feeds = bind_inputs(graph.inputs, head.outputs);
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const ValueType* fed = head.fixed_type(feeds[i]);
    if (fed == nullptr) continue;
    ValueType& own = graph.types.try_emplace(graph.inputs[i], *fed).first->second;
    if (!admits(own.shape, fed->shape)) {
      fail(ErrorCode::bad_model,
           "its input '{}' is {}, but the model's '{}' is {}; make them agree", graph.inputs[i],
           own.describe(), feeds[i], fed->describe());
    }
    own.shape = fed->shape;
  }
}

void set_shape(Graph& graph, const std::string& name, const Shape& shape) {
  require_input(graph, name, "--shape");
  ValueType& type = graph.types.try_emplace(name, ValueType{.shape = shape}).first->second;
  if (type.shape.size() != shape.size() || element_count(shape, name) == 0) {
    fail(ErrorCode::invalid_argument, "--shape gives {} for '{}', which needs {} positive sizes",
         shape_text(shape), name, type.shape.size());
  }
  // Once a stated size is overridden, the other stated shapes are no longer to be trusted.
  if (!admits(type.shape, shape)) {
    for (const Node& node : graph.nodes) {
      for (const std::string& output : node.outputs) graph.types.erase(output);
    }
  }
  type.shape = shape;
}

void require_fixed(const std::string& input, const Shape& shape, std::vector<std::string> names) {
  names.resize(shape.size());
  std::vector<std::string> open;
  Shape example = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    open.push_back(names[axis].empty() ? text("axis {}", axis) : names[axis]);
    example[axis] = shape.size() == 4 && axis == 1 ? 3 : 640;
  }
  if (open.empty()) return;
  fail(ErrorCode::bad_model,
       "input '{}' has symbolic dimensions ({}); fix them, as in --shape {}={}", input, join(open),
       input, shape_text(example));
}

void set_constant(Graph& graph, const std::string& name, std::vector<double> values) {
  require_input(graph, name, "--constant");
  const ValueType type = graph.types.at(name);
  const std::int64_t count = element_count(type.shape, name);
  if (checked_bytes(type, name) > limits::folded_bytes) {
    fail(ErrorCode::limit, "--constant would make '{}' pass the limit of {} bytes; feed it instead",
         name, limits::folded_bytes);
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    fail(ErrorCode::invalid_argument, "--constant gives '{}' a value that is not finite", name);
  }
  if (values.size() == 1) values.resize(count, values[0]);
  if (std::ssize(values) != count) {
    fail(ErrorCode::invalid_argument, "--constant gives {} values for '{}', which is {}; give {}",
         values.size(), name, type.describe(), count);
  }
  Tensor constant = make_tensor(type.type, type.shape, values);
  if (!is_floating(type.type) && to_doubles(constant) != values) {
    fail(ErrorCode::invalid_argument, "--constant gives '{}' a value that {} cannot hold", name,
         type_name(type.type));
  }
  graph.set_constant(name, std::move(constant));
  std::erase(graph.inputs, name);
}

}  // namespace

void fix_inputs(Graph& graph, const DimensionNames& names, const ReadOptions& options) {
  if (options.head != nullptr) take_from_head(graph, *options.head);
  for (const auto& [name, shape] : options.shapes) set_shape(graph, name, shape);
  for (const std::string& name : graph.inputs) {
    if (!graph.types.contains(name)) {
      fail(ErrorCode::bad_model, "input '{}' is not a tensor of a known shape; give --shape {}=...",
           name, name);
    }
    Shape shape = graph.types[name].shape;
    if (!shape.empty() && shape[0] < 0) shape[0] = 1;
    if (!options.keep_batch || options.constants.contains(name)) graph.types[name].shape = shape;
    require_fixed(name, shape, names.contains(name) ? names.at(name) : std::vector<std::string>{});
    checked_bytes(graph.types[name], name);
  }
  for (const auto& [name, values] : options.constants) set_constant(graph, name, values);
}

}  // namespace amble::graph

#include "graph/normalise.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/grid.h"
#include "graph/onnx_rules.h"
#include "graph/session.h"

namespace amble {
namespace {

using Values = std::optional<std::vector<Tensor>>;

Tensor integer_tensor(Shape shape, const std::vector<std::int64_t>& values) {
  const Bytes bytes = std::as_bytes(std::span(values));
  return {"", ElementType::int64, std::move(shape), {bytes.begin(), bytes.end()}};
}

Values constant_value(const Node& node) {
  if (node.attributes.size() != 1) return std::nullopt;
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {{*tensor}};
  if (const auto* one = std::get_if<std::int64_t>(&value)) return {{integer_tensor({}, {*one})}};
  if (const auto* list = std::get_if<Shape>(&value)) {
    return {{integer_tensor({std::ssize(*list)}, *list)}};
  }
  if (const auto* one = std::get_if<float>(&value)) {
    return {{make_tensor(ElementType::float32, {}, {*one})}};
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    return {{make_tensor(ElementType::float32, {std::ssize(*list)}, {list->begin(), list->end()})}};
  }
  return std::nullopt;
}

Values shape_value(const Graph& graph, const Node& node) {
  const auto type = graph.types.find(node.inputs[0]);
  if (type == graph.types.end()) return std::nullopt;
  const Shape& shape = type->second.shape;
  const std::int64_t rank = std::ssize(shape);
  const auto bound = [&](const char* key, std::int64_t fallback) {
    const std::int64_t axis = node.attribute(key, fallback);
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = bound("start", 0);
  const Shape part(shape.begin() + start, shape.begin() + std::max(start, bound("end", rank)));
  if (!ValueType{.shape = part}.fixed()) return std::nullopt;
  if (node.is("Size")) return {{integer_tensor({}, {element_count(part)})}};
  return {{integer_tensor({std::ssize(part)}, part)}};
}

// The operators of shape arithmetic only move bytes. Doing so here means that most tails open
// without starting ONNX Runtime.
Values moved_value(const Graph& graph, const Node& node) {
  const ValueType* type = graph.fixed_type(node.outputs[0]);
  if (type == nullptr || !node.has_input(0)) return std::nullopt;
  const Tensor& first = *graph.constant(node.inputs[0]);
  Tensor result{"", type->type, type->shape, {}};
  if (node.is("Identity") || node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") ||
      node.is("Unsqueeze")) {
    result.bytes = first.bytes;
  } else if (node.is("Concat") && first.shape.size() == 1) {
    for (const std::string& name : node.reads()) {
      const std::vector<std::byte>& part = graph.constant(name)->bytes;
      result.bytes.insert(result.bytes.end(), part.begin(), part.end());
    }
  } else if (node.is("Gather") && first.shape.size() == 1) {
    const int size = element_size(first.type);
    for (std::int64_t index : to_integers(*graph.constant(node.inputs[1]))) {
      if (index < 0) index += first.shape[0];
      if (index < 0 || index >= first.shape[0]) return std::nullopt;
      const auto element = first.bytes.begin() + index * size;
      result.bytes.insert(result.bytes.end(), element, element + size);
    }
  } else {
    return std::nullopt;
  }
  if (std::ssize(result.bytes) != element_count(type->shape) * element_size(type->type)) return {};
  return {{std::move(result)}};
}

// Nothing if ONNX Runtime has no kernel for the node or its result is of a type that Amble lacks.
// The node then stays, and any real fault in it shows when the graph runs.
Values computed_value(const Graph& graph, const Node& node) {
  Graph single{.outputs = node.outputs, .nodes = {node}, .opsets = graph.opsets};
  for (const std::string& name : node.reads()) single.constants[name] = graph.constants.at(name);
  std::vector<Tensor> values;
  try {
    Session(single, {.optimize = false}).run({}, values);
  } catch (const Error&) {
    return std::nullopt;
  }
  return values;
}

bool foldable(const Graph& graph, const Node& node) {
  const bool random = node.op.starts_with("Random") || node.is("Bernoulli") ||
                      node.is("Multinomial") || node.is("Dropout");
  // A loop's time and memory have no bound that can be checked beforehand.
  const bool loops = node.is("Loop") || node.is("Scan");
  const auto is_constant = [&](const std::string& name) { return graph.constants.contains(name); };
  const auto is_typed = [&](const std::string& name) { return graph.types.contains(name); };
  return node.domain.empty() && !random && !loops && !node.is("DequantizeLinear") &&
         std::ranges::all_of(node.reads(), is_constant) &&
         std::ranges::all_of(node.outputs, is_typed);
}

class Folder {
 public:
  Folder(const Graph& source, Size input_size)
      : source_(source), input_size_(input_size), names_(source) {
    graph_ = {.inputs = source.inputs,
              .outputs = source.outputs,
              .constants = source.constants,
              .opsets = source.opsets,
              .metadata = source.metadata};
    for (const std::string& name : source.inputs) graph_.types[name] = source.types.at(name);
    for (const auto& [name, value] : source.constants) {
      graph_.types[name] = {value->type, value->shape};
    }
  }

  Graph run() && {
    for (const Node& node : source_.nodes) add(node);
    remove_unused(graph_);
    return std::move(graph_);
  }

 private:
  void add(const Node& node) {
    if (node.outputs.empty()) return;
    if (node.is("If") && graph_.constants.contains(node.inputs[0])) return add_branch(node);
    if (Values values = evaluate(node)) {
      for (std::size_t i = 0; i < values->size(); ++i) {
        graph_.set_constant(node.outputs[i], std::move((*values)[i]));
      }
      return;
    }
    for (const std::string& name : node.outputs) {
      const auto declared = source_.types.find(name);
      if (declared == source_.types.end() || !graph_.types.insert(*declared).second) continue;
      if (declared->second.fixed()) element_count(declared->second.shape, name);
    }
    spell_out_zero_point(graph_.nodes.emplace_back(node));
  }

  // When it is told to compute exactly, ONNX Runtime rewrites the zero point of int8 weights, and
  // writes out of bounds if the node has none.
  void spell_out_zero_point(Node& node) {
    const bool product = node.is("MatMulInteger");
    if (!product && !node.is("DequantizeLinear")) return;
    const Tensor* weights = graph_.constant(node.inputs[product ? 1 : 0]);
    const ValueType* scale = graph_.fixed_type(node.inputs[1]);
    const std::size_t place = product ? 3 : 2;
    if (weights == nullptr || weights->type != ElementType::int8 || scale == nullptr ||
        node.has_input(place))
      return;
    const Shape shape = product ? Shape{} : scale->shape;
    node.inputs.resize(place);
    node.inputs.push_back(names_.fresh(node.outputs[0] + "_zero_point"));
    graph_.set_constant(node.inputs[place], {"", ElementType::int8, shape,
                                             std::vector<std::byte>(element_count(shape))});
  }

  Values evaluate(const Node& node) {
    if (node.is("Constant")) return constant_value(node);
    if (node.domain == "amble" && node.op == "Grid") {
      std::vector<Tensor> grid = evaluate_grid(node, input_size_);
      spend(node, std::ssize(grid[0].bytes) + std::ssize(grid[1].bytes));
      return grid;
    }
    infer_types(graph_, node);
    if (node.is("Shape") || node.is("Size")) return shape_value(graph_, node);
    if (!foldable(graph_, node)) return std::nullopt;
    for (const std::string& name : node.outputs) {
      const ValueType* type = graph_.fixed_type(name);
      if (type != nullptr) spend(node, element_count(type->shape) * element_size(type->type));
    }
    Values values = moved_value(graph_, node);
    return values ? values : computed_value(graph_, node);
  }

  void spend(const Node& node, std::int64_t bytes) {
    folded_bytes_ += bytes;
    if (folded_bytes_ <= limits::folded_bytes) return;
    fail(ErrorCode::limit, "{} takes the folded constants past the limit of {} bytes", node.label(),
         limits::folded_bytes);
  }

  void add_branch(const Node& node) {
    const std::vector<std::int64_t> condition = to_integers(*graph_.constant(node.inputs[0]));
    const bool taken = !condition.empty() && condition[0] != 0;
    Graph branch = subgraph_of(node, taken ? "then_branch" : "else_branch");
    if (condition.size() != 1 || branch.outputs.size() != node.outputs.size() ||
        !branch.inputs.empty()) {
      fail(ErrorCode::bad_model, "{} does not fit its branch; export it again", node.label());
    }
    std::map<std::string, std::string> names;
    for (const auto& [name, value] : branch.constants) names[name] = names_.fresh(name);
    for (const Node& inner : branch.nodes) {
      for (const std::string& name : inner.outputs) names[name] = names_.fresh(name);
    }
    rename_values(branch, names);
    for (const auto& [name, value] : branch.constants) graph_.set_constant(name, *value);
    for (const Node& inner : branch.nodes) add(inner);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      add({.op = "Identity", .inputs = {branch.outputs[i]}, .outputs = {node.outputs[i]}});
    }
  }

  const Graph& source_;
  Size input_size_;
  NameSet names_;
  Graph graph_;
  std::int64_t folded_bytes_ = 0;
};

}  // namespace

Graph normalised(const Graph& graph, std::int64_t opset, Size input_size) {
  // Folding comes first, because some conversions depend on shapes.
  Graph folded = Folder(graph, input_size).run();
  if (folded.opsets.try_emplace("", opset).first->second >= opset) return folded;
  const Graph converted = convert_opset(folded, opset);
  return Folder(converted, input_size).run();
}

}  // namespace amble

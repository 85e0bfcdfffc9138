#include "graph/fold.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "graph/operators.h"
#include "graph/session.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

Tensor integer_tensor(Shape shape, const std::vector<std::int64_t>& values) {
  const Bytes bytes = std::as_bytes(std::span(values));
  return {"", ElementType::int64, std::move(shape), {bytes.begin(), bytes.end()}};
}

// The operators of shape arithmetic only move bytes. Doing so here means that most tails open
// without starting ONNX Runtime.
NodeValues moved_value(const Graph& graph, const Node& node) {
  const ValueType* type = graph.fixed_type(node.outputs[0]);
  if (type == nullptr || !node.has_input(0)) return std::nullopt;
  const Tensor& first = *graph.constant(node.inputs[0]);
  Tensor result{"", type->type, type->shape, {}};
  if (reshapes(node)) {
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
NodeValues computed_value(const Graph& graph, const Node& node) {
  Graph single{.outputs = node.outputs, .nodes = {node}, .opsets = graph.opsets};
  for (const std::string& name : node.reads()) {
    single.constants[name] = graph.constants.at(name);
    single.types[name] = graph.types.at(name);
  }
  std::vector<Tensor> values;
  try {
    Session(std::move(single), {.optimize = false}).run({}, values);
  } catch (const Error&) {
    return std::nullopt;
  }
  return values;
}

bool must_stay(const Node& node) {
  const bool random = kind_of(node) == OperatorKind::random;
  return !node.domain.empty() || random || node.is("DequantizeLinear") || has_subgraphs(node);
}

// Nothing if only running the node would tell.
std::optional<std::int64_t> most_bytes(const Graph& graph, const Node& node,
                                       const std::string& output) {
  const auto type = graph.types.find(output);
  if (type == graph.types.end()) return std::nullopt;
  if (type->second.fixed()) return checked_bytes(type->second, output);
  // These give at most an index for each axis of each element.
  if (!is_any(node, {"Compress", "NonZero", "Unique"})) return std::nullopt;
  const Shape& shape = graph.constant(node.inputs[0])->shape;
  return element_count(shape) * std::max<std::int64_t>(std::ssize(shape), 1) * sizeof(std::int64_t);
}

double most_steps(const Graph& graph, const Node& node) {
  const auto count = [&](const std::string& name) {
    const ValueType* type = graph.fixed_type(name);
    return type != nullptr ? static_cast<double>(element_count(type->shape)) : 0;
  };
  double read = 0;
  double written = 0;
  for (const std::string& name : node.reads()) read += count(name);
  for (const std::string& name : node.outputs) written += count(name);
  if (is_any(node, {"Gemm", "MatMul"})) {
    return read + std::sqrt(count(node.inputs[0]) * count(node.inputs[1]) * written);
  }
  // In these, each result may depend on much of what is read.
  const bool layer = node.op.find("Conv") != std::string::npos || node.op.ends_with("Pool") ||
                     is_any(node, {"Attention", "Det", "DFT", "Einsum", "GRU", "LRN", "LSTM",
                                   "MatMulInteger", "QLinearMatMul", "RNN", "RoiAlign", "STFT"});
  return layer ? read * std::max(read, written) : read + written;
}

}  // namespace

NodeValues constant_value(const Node& node) {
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

NodeValues shape_value(const Graph& graph, const Node& node) {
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

std::optional<FoldingCost> folding_cost(const Graph& graph, const Node& node) {
  const auto is_constant = [&](const std::string& name) { return graph.constants.contains(name); };
  if (must_stay(node) || !std::ranges::all_of(node.reads(), is_constant)) return std::nullopt;
  FoldingCost cost{.steps = most_steps(graph, node)};
  for (const std::string& name : node.outputs) {
    const std::optional<std::int64_t> bytes = most_bytes(graph, node, name);
    if (!bytes) return std::nullopt;
    cost.bytes += *bytes;
  }
  return cost;
}

NodeValues folded_value(const Graph& graph, const Node& node) {
  NodeValues values = moved_value(graph, node);
  return values ? std::move(values) : computed_value(graph, node);
}

}  // namespace amble::graph

#include "infer/nms/score_filters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "graph/normalise.h"
#include "graph/operators.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;

using Producers = std::map<std::string, const Node*>;

// The length of a tensor that has one long axis, and 0 for any other.
std::int64_t list_length(const Graph& graph, const std::string& name) {
  const graph::ValueType* type = graph.fixed_type(name);
  if (type == nullptr) return 0;
  const std::int64_t length = element_count(type->shape);
  return length > 1 && std::ranges::count(type->shape, length) == 1 ? length : 0;
}

std::optional<ScoreFilter> as_comparison(const Graph& graph, const Node& node) {
  const bool key_first = graph::is_any(node, {"Greater", "GreaterOrEqual"});
  if (!key_first && !graph::is_any(node, {"Less", "LessOrEqual"})) return std::nullopt;
  const std::optional<double> limit = scalar_constant(graph, node.inputs[key_first ? 1 : 0]);
  if (!limit) return std::nullopt;
  const auto threshold = static_cast<float>(*limit);
  return ScoreFilter{node.inputs[key_first ? 0 : 1], node.op.ends_with("OrEqual")
                                                         ? std::nextafter(threshold, -INFINITY)
                                                         : threshold};
}

// Follows a list of truth values back to the comparison that made it.
std::optional<ScoreFilter> filter_behind(const Graph& graph, const Producers& producers,
                                         std::string name) {
  const std::int64_t length = list_length(graph, name);
  while (length > 0 && list_length(graph, name) == length && producers.contains(name)) {
    const Node& node = *producers.at(name);
    const bool picks_sample = node.is("Gather") && scalar_constant(graph, node.inputs[1]);
    const bool keeps_order =
        graph::reshapes(node) || graph::is_any(node, {"Cast", "Expand", "Transpose"});
    if (!picks_sample && !keeps_order) return as_comparison(graph, node);
    name = node.inputs[0];
  }
  return std::nullopt;
}

// What NonZero gives for a list of this shape in which nothing is zero.
Tensor all_coordinates(const Shape& shape) {
  const std::int64_t length = element_count(shape);
  std::vector<double> coordinates;
  coordinates.reserve(shape.size() * length);
  for (const std::int64_t extent : shape) {
    for (std::int64_t i = 0; i < length; ++i) {
      coordinates.push_back(static_cast<double>(i % extent));
    }
  }
  return make_tensor(ElementType::int64, {std::ssize(shape), length}, coordinates);
}

}  // namespace

std::optional<double> scalar_constant(const Graph& graph, const std::string& name) {
  const Tensor* constant = graph.constant(name);
  if (constant == nullptr || element_count(constant->shape) != 1) return std::nullopt;
  return to_doubles(*constant)[0];
}

UnfilteredGraph without_score_filters(const Graph& graph) {
  UnfilteredGraph result = {graph};
  result.graph.nodes.clear();
  Producers producers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) producers[name] = &node;
    const bool compresses = node.is("Compress") && node.attributes.contains("axis");
    const std::optional<ScoreFilter> filter =
        compresses || node.is("NonZero") ? filter_behind(graph, producers, node.inputs.back())
                                         : std::nullopt;
    if (!filter) {
      result.graph.nodes.push_back(node);
      continue;
    }
    if (compresses) {
      result.graph.nodes.push_back({"Identity", {node.inputs[0]}, node.outputs});
    } else {
      const Shape& shape = graph.types.at(node.inputs[0]).shape;
      result.graph.set_constant(node.outputs[0], all_coordinates(shape));
    }
    result.filters.push_back(*filter);
    std::vector<std::string>& outputs = result.graph.outputs;
    if (std::ranges::count(outputs, filter->key) == 0) outputs.push_back(filter->key);
  }
  if (!result.filters.empty()) result.graph = graph::normalised(result.graph);
  return result;
}

}  // namespace amble::infer

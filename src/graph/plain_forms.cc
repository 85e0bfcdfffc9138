#include "graph/plain_forms.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "graph/operators.h"
#include "graph/replacement.h"

namespace amble::graph {
namespace {

std::vector<Node> without_attribute(Node node, const std::string& key) {
  node.attributes.erase(key);
  return {std::move(node)};
}

// With ceil_mode, a pool drops a last window that would start past its input. Before opset 22,
// shape inference counts that window all the same. So the end of such an axis is trimmed until the
// remaining windows fit it exactly.
std::vector<Node> plain_ceiling(const Graph& graph, const Node& node, NameSet& names) {
  const auto auto_pad = node.attribute<std::string>("auto_pad", "NOTSET");
  if (auto_pad.starts_with("SAME")) return without_attribute(node, "ceil_mode");
  const ValueType* input = graph.fixed_type(node.inputs[0]);
  const Shape kernel = node.attribute("kernel_shape", Shape{});
  const std::size_t axes = kernel.size();
  const Shape strides = node.attribute("strides", Shape(axes, 1));
  const Shape dilations = node.attribute("dilations", Shape(axes, 1));
  Shape pads = node.attribute("pads", Shape(2 * axes));
  if (input == nullptr || input->shape.size() != axes + 2 || strides.size() != axes ||
      dilations.size() != axes || pads.size() != 2 * axes) {
    return {};
  }
  Shape ends = input->shape;
  bool drops_window = false;
  bool needs_ceiling = false;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t filled = pads[axis] + input->shape[axis + 2];
    const std::int64_t span = (kernel[axis] - 1) * dilations[axis] + 1;
    const std::int64_t travel = filled + pads[axis + axes] - span;
    if (travel < 0 || pads[axis + axes] >= span) return {};
    const std::int64_t last_start = round_up(travel, strides[axis]);
    if (last_start < filled) {
      needs_ceiling |= last_start > travel;
      continue;
    }
    drops_window = true;
    const std::int64_t overhang = last_start - strides[axis] + span - filled;
    pads[axis + axes] = std::max<std::int64_t>(overhang, 0);
    ends[axis + 2] += std::min<std::int64_t>(overhang, 0);
  }
  if (!drops_window) return {};
  if (!needs_ceiling) return without_attribute(node, "ceil_mode");

  Node pool = node;
  pool.attributes.erase("auto_pad");
  pool.attributes["pads"] = pads;
  if (ends == input->shape) return {pool};
  if (node.outputs.size() > 1) {
    fail(ErrorCode::unsupported,
         "{} gives indices, and its ceil_mode drops a window; export it without ceil_mode",
         node.label());
  }
  Replacement cropping(node, graph.opsets.at(""), names);
  pool.inputs[0] = cropping.crop(node.inputs[0], ends);
  std::vector<Node> nodes = cropping.finish();
  nodes.push_back(std::move(pool));
  return nodes;
}

std::vector<Node> plain_pool(const Graph& graph, const Node& node, NameSet& names) {
  // ONNX Runtime's 8-bit AveragePool does not know this attribute, even where it says nothing.
  const Shape dilations = node.attribute("dilations", Shape{});
  if (node.is("AveragePool") && !dilations.empty() && dilations == Shape(dilations.size(), 1)) {
    return without_attribute(node, "dilations");
  }
  if (node.attribute<std::int64_t>("ceil_mode", 0) == 0) return {};
  return plain_ceiling(graph, node, names);
}

// Targets' conditions, and ONNX Runtime's optimiser, expect two pads for every axis.
std::vector<Node> plain_pad(const Graph& graph, const Node& node, NameSet& names) {
  if (!node.has_input(3) || !graph.types.contains(node.inputs[0])) return {};
  const Tensor* given_pads = graph.constant(node.inputs[1]);
  const Tensor* given_axes = graph.constant(node.inputs[3]);
  if (given_pads == nullptr || given_axes == nullptr) return {};
  const Shape pads = to_integers(*given_pads);
  const Shape axes = to_integers(*given_axes);
  const std::int64_t rank = std::ssize(graph.types.at(node.inputs[0]).shape);
  if (pads.size() != 2 * axes.size()) return {};
  Shape all_pads(2 * rank);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < -rank || axes[i] >= rank) return {};
    const std::int64_t axis = (axes[i] + rank) % rank;
    all_pads[axis] = pads[i];
    all_pads[axis + rank] = pads[i + axes.size()];
  }
  Replacement nodes(node, graph.opsets.at(""), names);
  std::vector<std::string> inputs = {node.inputs[0], nodes.integers(all_pads)};
  if (node.has_input(2)) inputs.push_back(node.inputs[2]);
  nodes.set_output(0, nodes.add("Pad", inputs, node.attributes));
  return nodes.finish();
}

// In training mode, a BatchNormalization takes its mean and variance from its input. Before opset
// 14, having more than one output is what says so.
std::vector<Node> plain_normalization(const Graph& graph, const Node& node, NameSet& names) {
  const std::int64_t opset = graph.opsets.at("");
  const bool trains =
      opset < 14 ? node.outputs.size() > 1 : node.attribute<std::int64_t>("training_mode", 0) != 0;
  if (!trains) return {};
  const std::string& x = node.inputs[0];
  const auto input = graph.types.find(x);
  if (input == graph.types.end() || input->second.shape.size() < 2) {
    fail(ErrorCode::unsupported,
         "{} is in training mode, and the axes of its input are not known; export the model in "
         "evaluation mode",
         node.label());
  }
  const ElementType type = input->second.type;
  Shape axes = {0};
  for (std::int64_t axis = 2; axis < std::ssize(input->second.shape); ++axis) axes.push_back(axis);
  const float epsilon = node.attribute("epsilon", 1e-5f);
  const float momentum = node.attribute("momentum", 0.9f);

  Replacement nodes(node, opset, names);
  const std::string centred = nodes.add("Sub", {x, nodes.mean(x, axes, true)});
  const std::string mean = nodes.mean(x, axes, false);
  const std::string variance = nodes.mean(nodes.add("Mul", {centred, centred}), axes, false);
  nodes.set_output(
      0, nodes.add("BatchNormalization", {x, node.inputs[1], node.inputs[2], mean, variance},
                   {{"epsilon", epsilon}}));
  const auto running = [&](const std::string& before, const std::string& now) {
    return nodes.add("Add", {nodes.add("Mul", {before, nodes.number(type, momentum)}),
                             nodes.add("Mul", {now, nodes.number(type, 1 - momentum)})});
  };
  nodes.set_output(1, running(node.inputs[3], mean));
  nodes.set_output(2, running(node.inputs[4], variance));
  nodes.set_output(3, mean);
  // For the "saved variance", ONNX Runtime gives the reciprocal of the standard deviation.
  const std::string widened = nodes.add("Add", {variance, nodes.number(type, epsilon)});
  nodes.set_output(4, nodes.add("Reciprocal", {nodes.add("Sqrt", {widened})}));
  return nodes.finish();
}

}  // namespace

std::vector<Node> plain_form(const Graph& graph, const Node& node, NameSet& names) {
  if (is_any(node, {"AveragePool", "LpPool", "MaxPool"})) return plain_pool(graph, node, names);
  if (node.is("Pad")) return plain_pad(graph, node, names);
  if (node.is("BatchNormalization")) return plain_normalization(graph, node, names);
  return {};
}

}  // namespace amble::graph

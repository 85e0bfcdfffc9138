#include "compile/prepare/given_scales.h"

#include <algorithm>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "graph/codes.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

// The scales of a Q or DQ node, if they are constant and not in blocks.
std::optional<Quantization> quantization_of(const Graph& graph, const Node& node) {
  const Tensor* scales = graph.constant(node.inputs[1]);
  const Tensor* zeros = node.has_input(2) ? graph.constant(node.inputs[2]) : nullptr;
  if (scales == nullptr || (node.has_input(2) && zeros == nullptr)) return std::nullopt;
  if (scales->bytes.empty() || node.attribute<std::int64_t>("block_size", 0) != 0) {
    return std::nullopt;
  }
  Quantization result{.axis = static_cast<int>(node.attribute<std::int64_t>("axis", 1))};
  for (const double scale : to_doubles(*scales)) result.scales.push_back(static_cast<float>(scale));
  if (zeros != nullptr) {
    for (const std::int64_t zero : to_integers(*zeros)) {
      result.zero_points.push_back(static_cast<int>(zero));
    }
  }
  result.zero_points.resize(result.scales.size());
  return result;
}

// Replaces a DequantizeLinear of a constant by its values.
bool take_weights(Graph& graph, const Node& node, GivenScales& given) {
  const Tensor* codes = graph.constant(node.inputs[0]);
  std::optional<Quantization> scales = codes ? quantization_of(graph, node) : std::nullopt;
  if (!scales) return false;
  const std::int64_t count = std::ssize(scales->scales);
  std::int64_t stride = 1;
  if (count > 1) {
    if (scales->axis < 0) scales->axis += static_cast<int>(codes->shape.size());
    const auto axis = static_cast<std::size_t>(scales->axis);
    if (axis >= codes->shape.size() || codes->shape[axis] != count) return false;
    stride = dense_strides(codes->shape)[axis];
  }
  std::vector<double> values = to_doubles(*codes);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t channel = i / stride % count;
    values[i] = (values[i] - scales->zero_points[channel]) * scales->scales[channel];
  }
  given.weights[node.outputs[0]] = {codes->type, *scales};
  graph.set_constant(node.outputs[0], make_tensor(ElementType::float32, codes->shape, values));
  return true;
}

// The scale of a QuantizeLinear whose codes are only turned back into values.
std::optional<Scale> round_trip(const Flow& flow, const Node& node) {
  const Graph& graph = flow.graph();
  const std::optional<Scale> scale = scale_of(graph, node);
  const auto undoes = [&](int index) {
    const Node& reader = graph.nodes[index];
    const auto other = reader.is("DequantizeLinear") ? scale_of(graph, reader) : std::nullopt;
    return other && other->step == scale->step && other->zero == scale->zero;
  };
  if (!scale || flow.is_output(node.outputs[0])) return std::nullopt;
  return std::ranges::all_of(flow.readers(node.outputs[0]), undoes) ? scale : std::nullopt;
}

}  // namespace

std::optional<Scale> scale_of(const Graph& graph, const Node& node) {
  const std::optional<Quantization> scales = quantization_of(graph, node);
  const auto codes = graph.types.find(node.is("QuantizeLinear") ? node.outputs[0] : node.inputs[0]);
  if (!scales || scales->scales.size() != 1 || codes == graph.types.end()) return std::nullopt;
  if (element_size(codes->second.type) != 1) return std::nullopt;
  const int shift = codes->second.type == ElementType::int8 ? 128 : 0;
  return Scale{scales->scales[0], scales->zero_points[0] + shift};
}

GivenScales take_scales(Graph& graph) {
  graph::move_values_not_codes(graph);
  const Graph quantized = graph;
  const Flow flow(quantized);
  GivenScales given;
  std::map<std::string, std::optional<Scale>> round_trips;  // By their codes.
  // From a value that vanishes to the one that it equals.
  std::map<std::string, std::string> names;
  const auto current = [&](const std::string& name) {
    return names.contains(name) ? names[name] : name;
  };
  graph.nodes.clear();
  for (const Node& node : quantized.nodes) {
    if (node.is("DequantizeLinear") && take_weights(graph, node, given)) continue;
    if (node.is("QuantizeLinear")) round_trips[node.outputs[0]] = round_trip(flow, node);
    const std::optional<Scale> scale =
        node.is("DequantizeLinear") ? round_trips[node.inputs[0]] : std::nullopt;
    if (!scale) {
      graph.nodes.push_back(node);
      continue;
    }
    const std::string& origin = flow.producer(node.inputs[0])->inputs[0];
    const bool merges = flow.only_reader(origin) != nullptr && !names.contains(origin);
    if (merges) given.activations[origin] = *scale;
    if (merges && !flow.is_output(node.outputs[0])) {
      names[node.outputs[0]] = origin;
      continue;
    }
    graph.nodes.push_back({.op = "Identity", .inputs = {current(origin)}, .outputs = node.outputs});
    given.activations[node.outputs[0]] = *scale;
  }
  graph::rename_values(graph, names);
  graph::remove_unused(graph);
  return given;
}

void insert_rounding(Graph& graph, const Scales& scales) {
  graph::NameSet names(graph);
  std::vector<Node> nodes;
  const auto round = [&](const std::string& value, const std::string& from, const std::string& to) {
    const std::string step = names.fresh(value + "_scale");
    const std::string zero = names.fresh(value + "_zero_point");
    const std::string codes = names.fresh(value + "_codes");
    const Scale& scale = scales.at(value);
    graph.set_constant(step, make_tensor(ElementType::float32, {}, {scale.step}));
    graph.set_constant(zero,
                       make_tensor(ElementType::uint8, {}, {static_cast<double>(scale.zero)}));
    nodes.push_back({.op = "QuantizeLinear", .inputs = {from, step, zero}, .outputs = {codes}});
    nodes.push_back({.op = "DequantizeLinear", .inputs = {codes, step, zero}, .outputs = {to}});
    if (!graph.types.contains(value)) return;
    graph.types[from] = graph.types[to] = graph.types[value];
    graph.types[codes] = {ElementType::uint8, graph.types[value].shape};
  };
  std::map<std::string, std::string> rounded_inputs;
  for (const std::string& value : graph.inputs) {
    if (!scales.contains(value)) continue;
    rounded_inputs[value] = names.fresh(value + "_rounded");
    round(value, value, rounded_inputs[value]);
  }
  for (const Node& original : graph.nodes) {
    const std::size_t place = nodes.size();
    nodes.push_back(original);
    for (std::string& value : nodes[place].inputs) {
      if (rounded_inputs.contains(value)) value = rounded_inputs[value];
    }
    for (std::size_t i = 0; i < original.outputs.size(); ++i) {
      const std::string& value = original.outputs[i];
      if (!scales.contains(value)) continue;
      const std::string exact = names.fresh(value + "_exact");
      nodes[place].outputs[i] = exact;
      round(value, exact, value);
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace amble::compiler

#include "compile/quantize/wide_rounding.h"

#include <algorithm>
#include <utility>

#include "base/element.h"
#include "graph/edit.h"
#include "graph/onnx_rules.h"

namespace amble::compiler {
namespace {

// The first in which QuantizeLinear gives 16 bits.
constexpr std::int64_t int16_opset = 21;

graph::Node cast(const std::string& from, const std::string& to, ElementType type) {
  return {.op = "Cast",
          .inputs = {from},
          .outputs = {to},
          .attributes = {{"to", std::int64_t{graph::onnx_type_code(type)}}}};
}

}  // namespace

void insert_wide_rounding(graph::Graph& graph, const Scales& scales, ElementType type) {
  graph::NameSet names(graph);
  const auto round = [&](const std::string& exact, const std::string& value) {
    const std::string codes = names.fresh(value + "_codes");
    graph.types[exact] = graph.types.at(value);
    graph.types[codes] = {type, graph.types.at(value).shape};
    if (is_floating(type)) {
      graph.nodes.push_back(cast(exact, codes, type));
      graph.nodes.push_back(cast(codes, value, ElementType::float32));
      return;
    }
    const std::string step = names.fresh(value + "_scale");
    const std::string zero = names.fresh(value + "_zero_point");
    const Scale scale = scales.at(value);
    graph.set_constant(step, make_tensor(ElementType::float32, {}, {scale.step / 128}));
    graph.set_constant(zero, make_tensor(type, {}, {128.0 * (scale.zero - 128)}));
    graph.nodes.push_back(
        {.op = "QuantizeLinear", .inputs = {exact, step, zero}, .outputs = {codes}});
    graph.nodes.push_back(
        {.op = "DequantizeLinear", .inputs = {codes, step, zero}, .outputs = {value}});
    graph.opsets[""] = std::max(graph.opsets[""], int16_opset);
  };
  for (const graph::Node& node : std::exchange(graph.nodes, {})) {
    const std::size_t place = graph.nodes.size();
    graph.nodes.push_back(node);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!scales.contains(node.outputs[i])) continue;
      const std::string exact = names.fresh(node.outputs[i] + "_exact");
      graph.nodes[place].outputs[i] = exact;
      round(exact, node.outputs[i]);
    }
  }
}

}  // namespace amble::compiler

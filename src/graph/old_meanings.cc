#include "graph/old_meanings.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "base/element.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"
#include "graph/replacement.h"

namespace amble::graph {
namespace {

// Before opset 11, output pixel i lies at i / scale. No rounding was specified for the nearest
// pixel. ONNX Runtime rounds down on an axis that grows, and up on one that shrinks.
void restore_resize(const Graph& original, const Node& node, Replacement& nodes) {
  const auto mode = node.attribute<std::string>("mode", "nearest");
  const auto resize = [&](const std::string& x, const std::string& scales, std::string rounding) {
    return nodes.add("Resize", {x, "", scales},
                     {{"mode", mode},
                      {"coordinate_transformation_mode", std::string("asymmetric")},
                      {"nearest_mode", std::move(rounding)}});
  };
  const std::string& x = node.inputs[0];
  const std::string& scales = node.inputs.at(2);
  // Before opset 10 there was only Upsample, which cannot shrink.
  bool may_shrink = mode == "nearest" && original.opsets.at("") == 10;
  bool may_grow = true;
  if (const Tensor* known = original.constant(scales)) {
    const std::vector<double> factors = to_doubles(*known);
    may_shrink &= std::ranges::any_of(factors, [](double factor) { return factor < 1; });
    may_grow = std::ranges::any_of(factors, [](double factor) { return factor > 1; });
  }
  if (!may_shrink || !may_grow) {
    return nodes.set_output(0, resize(x, scales, may_shrink ? "ceil" : "floor"));
  }
  const std::string one = nodes.number(ElementType::float32, 1);
  const std::string shrunk = resize(x, nodes.add("Min", {scales, one}), "ceil");
  nodes.set_output(0, resize(shrunk, nodes.add("Max", {scales, one}), "floor"));
}

// Before opset 13, it finds one maximum over all the axes from `axis` on.
void restore_hardmax(const Node& node, Replacement& nodes) {
  const std::string& x = node.inputs[0];
  const std::string rows =
      nodes.add("Flatten", {x}, {{"axis", node.attribute<std::int64_t>("axis", 1)}});
  nodes.set_output(0,
                   nodes.add("Reshape", {nodes.add("Hardmax", {rows}), nodes.add("Shape", {x})}));
}

// Before opset 11, the bounds of a Clip and the filling of a Pad were attributes. The converter
// makes them float32 inputs, whatever the type of the data.
void restore_operand_types(const Graph& original, const Node& node, Replacement& nodes) {
  const auto result = original.types.find(node.outputs[0]);
  if (result == original.types.end() || result->second.type == ElementType::float32) return;
  const std::int64_t type = onnx_type_code(result->second.type);
  std::vector<std::string> inputs = node.inputs;
  for (std::size_t i = node.is("Pad") ? 2 : 1; i < inputs.size(); ++i) {
    inputs[i] = nodes.add("Cast", {inputs[i]}, {{"to", type}});
  }
  nodes.set_output(0, nodes.add(node.op, inputs, node.attributes));
}

}  // namespace

std::vector<Node> with_old_meanings(const Graph& original, std::vector<Node> converted,
                                    NameSet& names) {
  const std::int64_t opset = original.opsets.at("");
  std::vector<Node> restored;
  for (Node& node : converted) {
    edit_subgraphs(node, [&](std::vector<Node> inner) {
      return with_old_meanings(original, std::move(inner), names);
    });
    Replacement replacement(node, oldest_opset, names);
    if (opset < 11 && node.is("Resize")) restore_resize(original, node, replacement);
    if (opset < 11 && is_any(node, {"Clip", "Pad"})) {
      restore_operand_types(original, node, replacement);
    }
    if (opset < 13 && node.is("Hardmax")) restore_hardmax(node, replacement);
    std::vector<Node> nodes = replacement.finish();
    if (nodes.empty()) restored.push_back(std::move(node));
    std::ranges::move(nodes, std::back_inserter(restored));
  }
  return restored;
}

}  // namespace amble::graph

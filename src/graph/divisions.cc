#include "graph/divisions.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/element.h"
#include "graph/edit.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"

namespace amble::graph {
namespace {

// Whether the processor could trap on the node: on a divisor of 0, or the lowest integer over -1.
bool may_trap(const Graph& graph, const Node& node) {
  if (!is_any(node, {"Div", "Mod"})) return false;
  const auto type = graph.types.find(node.inputs[1]);
  if (type == graph.types.end() || is_floating(type->second.type)) return false;
  const Tensor* divisor = graph.constant(node.inputs[1]);
  return divisor == nullptr || std::ranges::any_of(to_integers(*divisor), [](std::int64_t d) {
           return d == 0 || d == -1;
         });
}

}  // namespace

void guard_divisions(Graph& graph) {
  const auto traps_at = [&](const Node& node) { return may_trap(graph, node); };
  if (std::ranges::none_of(graph.nodes, traps_at)) return;
  NameSet names(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto add = [&](const char* op, std::vector<std::string> inputs) -> Node& {
      return graph.nodes.emplace_back(op, std::move(inputs), std::vector{names.fresh("guard")});
    };
    const auto compute = [&](const char* op, std::vector<std::string> inputs) {
      return add(op, std::move(inputs)).outputs[0];
    };
    const auto cast = [&](const std::string& value, ElementType type) {
      Node& conversion = add("Cast", {value});
      conversion.attributes["to"] = std::int64_t{onnx_type_code(type)};
      return conversion.outputs[0];
    };
    const auto number = [&](double value) {
      std::string name = names.fresh("guard");
      graph.set_constant(name, make_tensor(ElementType::int64, {}, {value}));
      return name;
    };
    if (may_trap(graph, node)) {
      const ElementType type = graph.types.at(node.inputs[1]).type;
      const std::string dividend = cast(node.inputs[0], ElementType::int64);
      const std::string divisor = cast(node.inputs[1], ElementType::int64);
      const std::string lowest = compute("Equal", {dividend, number(code_range(type).lowest)});
      const std::string overflows =
          compute("And", {lowest, compute("Equal", {divisor, number(-1)})});
      const std::string traps = compute("Or", {overflows, compute("Equal", {divisor, number(0)})});
      node.inputs[1] = cast(compute("Where", {traps, number(1), divisor}), type);
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace amble::graph

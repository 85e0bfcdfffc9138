#include "compile/prepare/implied_clamps.h"

#include <utility>

#include "base/element.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Node;

bool relies_on_scale(const Flow& flow, const Node& node, const Scales& given) {
  const std::string& value = node.outputs[0];
  const auto scale = given.find(value);
  const Node* reader = flow.only_reader(value);
  return scale != given.end() && scale->second.zero == 0 && flow.graph().types.contains(value) &&
         !graph::clamps(node) && (reader == nullptr || !graph::clamps(*reader));
}

}  // namespace

std::map<std::string, std::string> restore_clamps(
    graph::Graph& graph, const Scales& given,
    const std::function<Clamp(const Flow& flow, int node)>& choose) {
  if (given.empty()) return {};
  const graph::Graph before = graph;
  const Flow flow(before);
  graph::NameSet names(graph);
  const auto bound = [&](double value) {
    std::string name = names.fresh("bound");
    graph.set_constant(name, make_tensor(ElementType::float32, {}, {value}));
    return name;
  };
  std::map<std::string, std::string> unclamped;
  graph.nodes.clear();
  for (int index = 0; index < std::ssize(before.nodes); ++index) {
    const Node& node = before.nodes[index];
    graph.nodes.push_back(node);
    const Clamp kind = relies_on_scale(flow, node, given) ? choose(flow, index) : Clamp::none;
    if (kind == Clamp::none) continue;
    const std::string& value = node.outputs[0];
    const std::string& input = unclamped[value] = names.fresh(value + "_unclamped");
    graph.nodes.back().outputs[0] = input;
    graph.types[input] = graph.types.at(value);
    Node clamp{.op = "Relu", .inputs = {input}, .outputs = {value}};
    if (kind == Clamp::relu6) {
      clamp.op = "Clip";
      clamp.inputs = {input, bound(0), bound(6)};
    }
    graph.nodes.push_back(std::move(clamp));
  }
  return unclamped;
}

}  // namespace amble::compiler

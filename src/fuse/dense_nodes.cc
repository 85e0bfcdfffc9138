#include "fuse/dense_nodes.h"

#include <algorithm>
#include <ranges>

#include "base/shape.h"
#include "fuse/trace/tracer.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using graph::Node;

constexpr std::int64_t most_cheap_weights = 1024;

}  // namespace

std::set<const Node*> network_layers(const Graph& tail) {
  std::set<const Node*> layers;
  std::set<std::string> feeds_layer;
  bool deep = false;
  for (const Node& node : std::views::reverse(tail.nodes)) {
    const graph::ValueType* weights = node.is("Conv") ? tail.fixed_type(node.inputs[1]) : nullptr;
    const bool large = weights != nullptr && element_count(weights->shape) > most_cheap_weights;
    const bool feeds = std::ranges::any_of(
        node.outputs, [&](const std::string& name) { return feeds_layer.contains(name); });
    if (large) layers.insert(&node);
    deep |= large && feeds;
    if (large || feeds) feeds_layer.insert(node.inputs.begin(), node.inputs.end());
  }
  return deep ? layers : std::set<const Node*>{};
}

std::map<int, std::string> find_unfusable(const Graph& graph, const std::vector<int>& nodes) {
  // With every node dense, a walk ends at the inputs of the node that it starts from.
  std::set<const Node*> all;
  for (const Node& node : graph.nodes) all.insert(&node);
  TraceContext context(graph, all);
  std::map<int, std::string> reasons;
  for (const int index : nodes) {
    const Node& node = graph.nodes[index];
    if (const std::string* refusal = context.refusal(node)) {
      reasons[index] = *refusal;
      continue;
    }
    // Whether these are fused depends on the task, and on where their indices come from.
    if (node.is("TopK") || node.op.starts_with("Gather")) continue;
    if (node.outputs[0].empty() || element_count(graph.types.at(node.outputs[0]).shape) == 0) {
      continue;
    }
    Tracer tracer(context, {0}, 1);
    tracer.computed_element(node, 0, {});
    if (tracer.obstacle()) reasons[index] = tracer.obstacle()->reason;
    context.program = {};
    context.instructions = 0;
    context.rows_visited = 0;
  }
  return reasons;
}

}  // namespace amble::fuse

#include "fuse/dense_nodes.h"

#include <algorithm>
#include <ranges>

#include "base/shape.h"
#include "fuse/trace/tracer.h"
#include "graph/operators.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using graph::Node;

constexpr std::int64_t most_cheap_weights = 1024;

// A reduction is long if it has this many terms for each result, and this many in all.
constexpr std::int64_t least_long_group = 256;
constexpr std::int64_t least_long_work = 8192;
// A row program adds 8-bit codes quicker than they can be unpacked, given rows to fill its lanes.
constexpr std::int64_t least_rows_of_sums = 32;

// How many elements each result of the node depends on. 1 if it is no reduction.
std::int64_t group_size(const Node& node, const Shape& input, const Shape& output) {
  if (graph::is_any(node, {"LogSoftmax", "LpNormalization", "Softmax"})) {
    const auto axis = node.attribute<std::int64_t>("axis", -1);
    const std::int64_t place = axis < 0 ? axis + std::ssize(input) : axis;
    return place >= 0 && place < std::ssize(input) ? input[place] : 1;
  }
  const bool reduces =
      node.op.starts_with("Reduce") ||
      graph::is_any(node, {"ArgMax", "ArgMin", "GlobalAveragePool", "GlobalMaxPool"});
  return reduces ? element_count(input) / std::max<std::int64_t>(element_count(output), 1) : 1;
}

}  // namespace

const Node* slow_reduction(const Graph& tail, const Task& task,
                           const std::vector<TensorSpec>& tensors) {
  if (task.kind != TaskKind::raw && task.kind != TaskKind::classify) return nullptr;
  const bool reads_bytes = std::ranges::all_of(
      tensors, [](const TensorSpec& tensor) { return element_size(tensor.type) == 1; });
  for (const Node& node : tail.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    const graph::ValueType* input = tail.fixed_type(node.inputs[0]);
    const graph::ValueType* output = tail.fixed_type(node.outputs[0]);
    if (input == nullptr || output == nullptr) continue;
    const std::int64_t work = element_count(input->shape);
    const std::int64_t group = group_size(node, input->shape, output->shape);
    if (work < least_long_work || group < least_long_group) continue;
    const bool sums = graph::is_any(node, {"GlobalAveragePool", "ReduceL1", "ReduceL2",
                                           "ReduceMean", "ReduceSum", "ReduceSumSquare"});
    if (!sums || !reads_bytes || work / group < least_rows_of_sums) return &node;
  }
  return nullptr;
}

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

#include "compat/hybrid/member.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compile/flow.h"
#include "compile/quantize/device_graph.h"
#include "graph/normalise.h"
#include "graph/operators.h"

namespace amble::hybrid {
namespace {

using graph::Graph;
using graph::Node;

bool is_layer(const Member& member, const Node& node) {
  return !member.target || !graph::is_rounding(node);
}

// Type inference loses sizes behind an open batch, as after a Reshape. So each output gets the
// sizes that it has for one sample and for two alike, and -1 for the others.
void state_output_types(Graph& any_batch, const Graph& one_sample) {
  const Graph two_samples = with_batch(any_batch, 2);
  for (std::size_t i = 0; i < any_batch.outputs.size(); ++i) {
    const auto one = one_sample.types.find(one_sample.outputs[i]);
    if (one == one_sample.types.end()) continue;
    graph::ValueType type = one->second;
    const auto two = two_samples.types.find(two_samples.outputs[i]);
    Shape other = two != two_samples.types.end() ? two->second.shape : Shape{};
    other.resize(type.shape.size(), -1);
    for (std::size_t axis = 0; axis < other.size(); ++axis) {
      if (type.shape[axis] != other[axis]) type.shape[axis] = -1;
    }
    any_batch.types[any_batch.outputs[i]] = type;
  }
}

}  // namespace

Member read_member(const std::function<Graph(const graph::ReadOptions&)>& read) {
  Member member{read({})};
  try {
    Graph open = read({.keep_batch = true});
    const auto fixed = [&](const std::string& input) { return open.types.at(input).fixed(); };
    if (std::ranges::all_of(open.inputs, fixed)) return member;
    state_output_types(open, member.graph);
    member.any_batch = std::move(open);
  } catch (const Error& error) {
    // Exporters often declare a symbolic batch, and then write a 1 into the shape of a Reshape.
    warn("the model's batch is symbolic, but it runs on one sample only: {}", error.what());
  }
  return member;
}

Graph with_batch(Graph any_batch, std::int64_t batch) {
  for (const std::string& input : any_batch.inputs) {
    Shape& shape = any_batch.types.at(input).shape;
    if (!shape.empty() && shape[0] < 0) shape[0] = batch;
  }
  return graph::normalised(any_batch);
}

Shape without_batch(const Graph& graph, const std::string& value) {
  const auto type = graph.types.find(value);
  if (type == graph.types.end() || type->second.shape.empty()) return {};
  return {type->second.shape.begin() + 1, type->second.shape.end()};
}

std::vector<Layer> layers_of(const Member& member) {
  std::vector<Layer> layers;
  for (const Node& node : member.graph.nodes) {
    if (!is_layer(member, node)) continue;
    layers.push_back({node.name, node.op, member.target.has_value(),
                      without_batch(member.graph, node.outputs[0])});
  }
  return layers;
}

std::string layer_at(const Member& member, std::string value, bool is_input) {
  const compiler::Flow flow(member.graph);
  while (!is_input || !flow.readers(value).empty()) {
    const Node* node =
        is_input ? &member.graph.nodes[flow.readers(value)[0]] : flow.producer(value);
    if (node == nullptr) break;
    if (is_layer(member, *node)) return node->name;
    value = is_input ? node->outputs[0] : node->inputs[0];
  }
  return {};
}

Member mapped(Member member, const compiler::Target& target, MapMode mode) {
  compiler::require_supported(member.graph, target);
  member.target = target.name;
  member.mode = mode;
  return member;
}

}  // namespace amble::hybrid

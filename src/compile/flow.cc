#include "compile/flow.h"

#include <algorithm>

#include "base/shape.h"

namespace amble::compiler {
namespace {

using graph::Node;

// A product with so few weights is decoding, such as the mean of a distribution, and not a layer.
constexpr std::int64_t most_decoding_weights = 32;

}  // namespace

Flow::Flow(const graph::Graph& graph)
    : graph_(graph), outputs_(graph.outputs.begin(), graph.outputs.end()) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const std::string& value : graph.nodes[index].outputs) {
      if (!value.empty()) writers_[value] = index;
    }
    for (const std::string& value : graph.nodes[index].reads()) {
      std::vector<int>& list = readers_[value];
      if (list.empty() || list.back() != index) list.push_back(index);
    }
  }
}

int Flow::writer(const std::string& value) const {
  const auto found = writers_.find(value);
  return found == writers_.end() ? -1 : found->second;
}

const Node* Flow::producer(const std::string& value) const {
  const int index = writer(value);
  return index < 0 ? nullptr : &graph_.nodes[index];
}

const std::vector<int>& Flow::readers(const std::string& value) const {
  static const std::vector<int> none;
  const auto found = readers_.find(value);
  return found == readers_.end() ? none : found->second;
}

const Node* Flow::only_reader(const std::string& value) const {
  const std::vector<int>& list = readers(value);
  return list.size() == 1 && !is_output(value) ? &graph_.nodes[list[0]] : nullptr;
}

std::vector<std::string> Flow::operands(const Node& node) const {
  std::vector<std::string> values = node.reads();
  std::erase_if(values, [&](const std::string& value) { return graph_.constants.contains(value); });
  return values;
}

std::int64_t Flow::elements(const std::string& value) const {
  const graph::ValueType* type = graph_.fixed_type(value);
  return type == nullptr ? 0 : element_count(type->shape, value);
}

double Flow::multiply_adds(const Node& node) const {
  if (!graph::is_product(node)) return 0;
  if (elements(node.inputs[0]) == 0 || elements(node.inputs[1]) == 0) return 0;
  const Shape& first = graph_.types.at(node.inputs[0]).shape;
  const Shape& second = graph_.types.at(node.inputs[1]).shape;
  if (first.empty() || second.empty()) return 0;
  const auto results = static_cast<double>(elements(node.outputs[0]));
  if (node.is("MatMul")) return results * static_cast<double>(first.back());
  if (node.is("Gemm")) {
    const bool transposed = node.attribute<std::int64_t>("transA", 0) != 0;
    return results * static_cast<double>(transposed ? first.front() : first.back());
  }
  const double filter =
      static_cast<double>(elements(node.inputs[1])) / static_cast<double>(second[0]);
  return filter * (node.is("Conv") ? results : static_cast<double>(elements(node.inputs[0])));
}

bool Flow::in_swish(const Node& node) const {
  if (node.is("Sigmoid")) {
    const Node* reader = only_reader(node.outputs[0]);
    return reader != nullptr && reader->is("Mul") &&
           std::ranges::count(reader->inputs, node.inputs[0]) == 1;
  }
  return node.is("Mul") && std::ranges::any_of(node.inputs, [&](const std::string& value) {
           const Node* gate = producer(value);
           return gate != nullptr && gate->is("Sigmoid") && in_swish(*gate);
         });
}

bool is_layer(const Flow& flow, const Node& node) {
  if (node.op.ends_with("Pool")) return true;
  if (flow.multiply_adds(node) == 0) return false;
  const Tensor* weights = flow.graph().constant(node.inputs[1]);
  if (weights == nullptr || flow.elements(node.inputs[1]) > most_decoding_weights) return true;
  // A filter over neighbours or a change of depth is a layer however small it is.
  return !node.is("Conv") || flow.elements(node.inputs[1]) != weights->shape[1];
}

std::vector<bool> leads_to_layer(const Flow& flow) {
  const std::vector<Node>& nodes = flow.graph().nodes;
  std::vector<bool> leads(nodes.size());
  for (int index = static_cast<int>(nodes.size()) - 1; index >= 0; --index) {
    if (!leads[index] && !is_layer(flow, nodes[index])) continue;
    leads[index] = true;
    for (const std::string& value : nodes[index].reads()) {
      if (flow.writer(value) >= 0) leads[flow.writer(value)] = true;
    }
  }
  return leads;
}

}  // namespace amble::compiler

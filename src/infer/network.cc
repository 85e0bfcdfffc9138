#include "infer/network.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/operators.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;

constexpr std::int64_t most_decoding_weights = 32;
constexpr double coarsest_probability_step = 0.05;
// Writing one element takes about as long as this many multiply-adds.
constexpr double element_cost = 20;

// The node's second factor. Null if it multiplies nothing, or if that shape is not known.
const graph::ValueType* weights_of(const Graph& graph, const Node& node) {
  if (graph::is_any(node, {"QLinearConv", "QLinearMatMul"})) {
    return graph.fixed_type(node.inputs[3]);
  }
  const bool multiplies = graph::is_any(
      node, {"Conv", "ConvTranspose", "ConvInteger", "Gemm", "MatMul", "MatMulInteger"});
  return multiplies ? graph.fixed_type(node.inputs[1]) : nullptr;
}

// The values that a layer makes or needs.
std::set<std::string> values_up_to_layers(const Graph& graph) {
  std::set<std::string> values;
  const auto needed = [&](const std::string& name) { return values.contains(name); };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!is_layer(graph, node) && std::ranges::none_of(node.outputs, needed)) continue;
    values.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string& name : node.reads()) values.insert(name);
  }
  return values;
}

}  // namespace

bool is_layer(const Graph& graph, const Node& node) {
  const graph::ValueType* weights = weights_of(graph, node);
  if (weights == nullptr || weights->shape.empty()) return false;
  const std::int64_t count = element_count(weights->shape);
  return count > most_decoding_weights || count != std::ranges::max(weights->shape);
}

std::string end_of_layer(const Graph& graph, std::string value) {
  const auto follow = [&](const char* op) {
    const auto next = std::ranges::find_if(graph.nodes, [&](const Node& node) {
      return node.is(op) && std::ranges::count(node.inputs, value) > 0;
    });
    if (next != graph.nodes.end()) value = next->outputs[0];
  };
  const graph::ValueType* type = graph.fixed_type(value);
  if (type != nullptr && type->type == ElementType::int32) {
    for (const char* op : {"Cast", "Mul", "Add"}) follow(op);
  }
  follow("BatchNormalization");
  return value;
}

Network cut_after_layers(const Graph& graph) {
  const std::set<std::string> early = values_up_to_layers(graph);
  std::set<std::string> varying(graph.inputs.begin(), graph.inputs.end());
  std::set<std::string> late;
  std::set<std::string> read_late(graph.outputs.begin(), graph.outputs.end());
  std::vector<std::string> made_early;
  const auto is_varying = [&](const std::string& name) { return varying.contains(name); };
  const auto is_late = [&](const std::string& name) { return late.contains(name); };
  const auto can_be_early = [&](const std::string& name) {
    return name.empty() || (early.contains(name) && graph.fixed_type(name) != nullptr);
  };
  for (const Node& node : graph.nodes) {
    const std::vector<std::string> reads = node.reads();
    // A node of constants, such as a weight's DequantizeLinear, goes wherever it is needed.
    if (std::ranges::none_of(reads, is_varying)) continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
    if (std::ranges::all_of(node.outputs, can_be_early) && std::ranges::none_of(reads, is_late)) {
      made_early.insert(made_early.end(), node.outputs.begin(), node.outputs.end());
    } else {
      late.insert(node.outputs.begin(), node.outputs.end());
      read_late.insert(reads.begin(), reads.end());
    }
  }
  std::erase_if(made_early, [&](const std::string& name) { return !read_late.contains(name); });
  std::vector<std::string> feeds = made_early;
  feeds.insert(feeds.end(), graph.inputs.begin(), graph.inputs.end());
  Network network{graph::cut_graph(graph, graph.inputs, made_early),
                  graph::cut_graph(graph, feeds, graph.outputs)};
  network.tail.metadata = graph.metadata;
  return network;
}

Graph without_ruinous_rounding(Graph graph) {
  std::set<std::string> probabilities;           // Values that hold some.
  std::map<std::string, std::string> unrounded;  // For each ruinous QuantizeLinear's output.
  const auto holds = [&](const std::string& name) { return probabilities.contains(name); };
  for (Node& node : graph.nodes) {
    const bool moves = graph::is_any(
        node, {"Concat", "Reshape", "Transpose", "Identity", "QuantizeLinear", "DequantizeLinear"});
    if (graph::is_any(node, {"Sigmoid", "Softmax"}) ||
        (moves && std::ranges::any_of(node.inputs, holds))) {
      probabilities.insert(node.outputs[0]);
    }
    if (node.is("QuantizeLinear") && holds(node.inputs[0])) {
      const Tensor* scale = graph.constant(node.inputs[1]);
      const std::vector<double> steps =
          scale != nullptr ? to_doubles(*scale) : std::vector<double>();
      if (steps.size() == 1 && steps[0] > coarsest_probability_step) {
        unrounded[node.outputs[0]] = node.inputs[0];
      }
    } else if (node.is("DequantizeLinear") && unrounded.contains(node.inputs[0])) {
      node = {.op = "Identity", .inputs = {unrounded.at(node.inputs[0])}, .outputs = node.outputs};
    }
  }
  if (!unrounded.empty()) graph::remove_unused(graph);
  return graph;
}

double cost_of_run(const Graph& graph) {
  double cost = 1;
  for (const Node& node : graph.nodes) {
    const graph::ValueType* result = graph.fixed_type(node.outputs[0]);
    if (result == nullptr) continue;
    double each = element_cost;
    const graph::ValueType* weights = weights_of(graph, node);
    if (weights != nullptr && weights->shape.size() >= 2 && element_count(weights->shape) > 0) {
      const Shape& shape = weights->shape;
      const bool convolves = node.op.find("Conv") != std::string::npos;
      each += static_cast<double>(convolves ? element_count(shape) / shape[0]
                                            : shape[shape.size() - 2]);
    }
    cost += each * static_cast<double>(element_count(result->shape));
  }
  return cost;
}

}  // namespace amble::infer

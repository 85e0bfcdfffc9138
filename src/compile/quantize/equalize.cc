#include "compile/quantize/equalize.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::NameSet;
using graph::Node;

// The least factor by which the power of the rounding noise must fall.
constexpr double least_gain = 6;
// A channel that was nearly silent during calibration may not stay so.
constexpr float smallest_factor = 1.0f / 64;
// Below this, x * Sigmoid(x) is as good as 0.
constexpr float swish_reach = 8;

// A Conv, its activation if any, and the Convs that are all that reads the result.
struct Site {
  int writer = 0;
  int sigmoid = -1;  // Of a swish.
  std::string result;
  std::vector<int> readers;
};

bool has_plain_weights(const Flow& flow, const Node& node) {
  return node.is("Conv") && flow.operands(node) == std::vector{node.inputs[0]} &&
         flow.graph().types.at(node.inputs[1]).shape.size() > 2 &&
         flow.elements(node.inputs[1]) > 0 && flow.elements(node.outputs[0]) > 0;
}

std::optional<Site> site_at(const Flow& flow, int writer) {
  const std::vector<Node>& nodes = flow.graph().nodes;
  if (writer < 0 || !has_plain_weights(flow, nodes[writer])) return std::nullopt;
  Site site{.writer = writer, .result = nodes[writer].outputs[0]};
  if (flow.is_output(site.result)) return std::nullopt;
  const std::vector<int>& next = flow.readers(site.result);
  if (next.size() == 1 && graph::is_any(nodes[next[0]], {"Relu", "LeakyRelu"})) {
    site.result = nodes[next[0]].outputs[0];
  } else if (next.size() == 2 && nodes[next[0]].is("Sigmoid") && flow.in_swish(nodes[next[0]])) {
    site.sigmoid = next[0];
    site.result = nodes[next[1]].outputs[0];
  }
  site.readers = flow.readers(site.result);
  const std::int64_t channels = flow.graph().types.at(nodes[writer].inputs[1]).shape[0];
  const auto convolves = [&](int index) {
    const Node& reader = nodes[index];
    if (!has_plain_weights(flow, reader)) return false;
    const std::int64_t depth = flow.graph().types.at(reader.inputs[1]).shape[1];
    return depth * reader.attribute<std::int64_t>("group", 1) == channels;
  };
  if (flow.is_output(site.result) || !std::ranges::all_of(site.readers, convolves)) return {};
  return site;
}

// Calls `action` with each weight of a Conv and the input channel that it multiplies.
template <typename Weights, typename Action>
void for_each_tap(const Node& conv, Weights& weights, Action action) {
  const auto groups = static_cast<std::size_t>(conv.attribute<std::int64_t>("group", 1));
  const std::size_t outputs = weights.shape[0];
  const std::size_t depth = weights.shape[1];
  const auto values = elements<float>(weights);
  const std::size_t filter = values.size() / outputs;
  for (std::size_t i = 0; i < values.size(); ++i) {
    action(values[i], i / filter * groups / outputs * depth + i % filter * depth / filter);
  }
}

// Empty unless they gain enough.
std::vector<float> factors_for(const Graph& graph, const Site& site,
                               const Calibration& calibration) {
  const bool swish = site.sigmoid >= 0;
  const auto observed =
      calibration.values.find(swish ? graph.nodes[site.writer].outputs[0] : site.result);
  if (observed == calibration.values.end()) return {};
  std::vector<float> factors;
  for (const Range& range : observed->second.channel_ranges()) {
    factors.push_back(std::max(range.high, swish ? std::min(-range.low, swish_reach) : -range.low));
  }
  std::vector<double> power(factors.size());
  for (const int reader : site.readers) {
    const Node& conv = graph.nodes[reader];
    for_each_tap(conv, *graph.constant(conv.inputs[1]),
                 [&](float weight, std::size_t channel) { power.at(channel) += weight * weight; });
  }
  const float widest = std::ranges::max(factors);
  double noise_before = 0;
  double noise_after = 0;
  for (std::size_t c = 0; c < factors.size(); ++c) {
    // A channel that is always 0 is not rounded at all.
    const bool silent = factors[c] == 0;
    factors[c] = silent ? 1 : std::max(factors[c] / widest, smallest_factor);
    noise_before += silent ? 0 : power[c];
    noise_after += silent ? 0 : power[c] * factors[c] * factors[c];
  }
  return noise_before > least_gain * noise_after ? factors : std::vector<float>{};
}

void rescale(Graph& graph, NameSet& names, const Site& site, const std::vector<float>& factors) {
  const auto replace = [&](std::string& name, const auto& change) {
    Tensor tensor = *graph.constant(name);
    change(tensor);
    name = names.fresh(name);
    graph.set_constant(name, std::move(tensor));
  };
  const auto divide = [&](Tensor& tensor) {
    const std::span<float> values = elements<float>(tensor);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] /= factors[i * factors.size() / values.size()];
    }
  };
  Node& writer = graph.nodes[site.writer];
  replace(writer.inputs[1], divide);
  if (writer.has_input(2)) replace(writer.inputs[2], divide);
  for (const int index : site.readers) {
    Node& reader = graph.nodes[index];
    replace(reader.inputs[1], [&](Tensor& weights) {
      for_each_tap(reader, weights, [&](float& weight, std::size_t c) { weight *= factors[c]; });
    });
  }
}

// A swish does not commute with scaling, so its Sigmoid must see the values as they were.
Node restoring_node(Graph& graph, NameSet& names, Node& sigmoid,
                    const std::vector<float>& factors) {
  const std::string value = sigmoid.inputs[0];
  Node restore{.op = "Mul",
               .inputs = {value, names.fresh(value + "_factors")},
               .outputs = {names.fresh(value + "_restored")}};
  restore.name = restore.outputs[0];
  Shape shape(graph.types.at(value).shape.size(), 1);
  shape[1] = std::ssize(factors);
  graph.set_constant(restore.inputs[1],
                     make_tensor(ElementType::float32, shape, {factors.begin(), factors.end()}));
  graph.types[restore.outputs[0]] = graph.types.at(value);
  sigmoid.inputs[0] = restore.outputs[0];
  return restore;
}

std::ptrdiff_t refused_nodes(const Graph& graph, const Target& target) {
  return std::ranges::count_if(refusals(target, Flow(graph)),
                               [](const std::string& reason) { return !reason.empty(); });
}

}  // namespace

ChannelFactors choose_channel_factors(const Graph& graph, const Partition& partition,
                                      const Calibration& calibration, const Target& target) {
  const Flow flow(graph);
  ChannelFactors all;
  ChannelFactors without_swishes;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const std::optional<Site> site =
        partition.on_device(index) ? site_at(flow, index) : std::nullopt;
    const auto in_stage = [&](int reader) {
      return partition.stages[reader] == partition.stages[index];
    };
    if (!site || !std::ranges::all_of(site->readers, in_stage)) continue;
    const std::vector<float> factors = factors_for(graph, *site, calibration);
    if (factors.empty()) continue;
    all[graph.nodes[index].outputs[0]] = factors;
    if (site->sigmoid < 0) without_swishes[graph.nodes[index].outputs[0]] = factors;
  }
  // A target may have the swish only as one fused activation.
  Graph trial = graph;
  equalize_channels(trial, all);
  return refused_nodes(trial, target) > refused_nodes(graph, target) ? without_swishes : all;
}

void equalize_channels(Graph& graph, const ChannelFactors& factors) {
  const Graph before = graph;
  const Flow flow(before);
  NameSet names(graph);
  std::map<int, Node> insertions;
  for (const auto& [value, list] : factors) {
    const std::optional<Site> site = site_at(flow, flow.writer(value));
    if (!site || before.types.at(value).type != ElementType::float32 ||
        before.types.at(value).shape[1] != std::ssize(list)) {
      fail(ErrorCode::invalid_argument,
           "the model has no layer '{}' with {} channels; give the model that the package was "
           "compiled from",
           value, list.size());
    }
    rescale(graph, names, *site, list);
    if (site->sigmoid < 0) continue;
    insertions[site->sigmoid] = restoring_node(graph, names, graph.nodes[site->sigmoid], list);
  }
  int index = 0;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (insertions.contains(index)) graph.nodes.push_back(insertions[index]);
    graph.nodes.push_back(std::move(node));
    ++index;
  }
  graph::remove_unused(graph);
}

}  // namespace amble::compiler

#include "infer/first_layer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/integer_products.h"
#include "graph/operators.h"
#include "graph/session.h"
#include "infer/network.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;

constexpr std::int64_t fewest_layers = 5;
constexpr std::int64_t fewest_filters = 8;
// The correlation between a filter's weights for two neighbouring colours is 0.35 to 0.67 in the
// trained networks that were measured, and within 0.1 of zero for random weights.
constexpr double least_likeness = 0.2;
// So many outputs of each filter are enough to measure it.
constexpr std::size_t most_pixels = 4096;

// The codes of a QLinearConv's output are too coarse for faint noise, so its real values count.
void end_before_rounding(Graph& start) {
  graph::NameSet names(start);
  const std::vector<Node> nodes = graph::product_in_float(start, start.nodes.back(), names);
  start.nodes.pop_back();
  start.nodes.insert(start.nodes.end(), nodes.begin(), nodes.end() - 1);
  const std::string& real = nodes.back().inputs[0];
  start.types[real] = {.shape = start.types.at(start.outputs[0]).shape};
  start.outputs = {real};
}

// The graph up to the end of its first convolution.
std::optional<Graph> up_to_first_layer(const Graph& graph) {
  const auto layer = [&](const Node& node) { return is_layer(graph, node); };
  if (std::ranges::count_if(graph.nodes, layer) < fewest_layers) return std::nullopt;
  const Node& first = *std::ranges::find_if(graph.nodes, layer);
  if (!graph::is_any(first, {"Conv", "ConvInteger", "QLinearConv"})) return std::nullopt;
  const std::string end = end_of_layer(graph, first.outputs[0]);
  const graph::ValueType* type = graph.fixed_type(end);
  if (type == nullptr || type->shape.size() != 4 || type->shape[1] < fewest_filters) {
    return std::nullopt;
  }
  Graph start = graph::cut_graph(graph, graph.inputs, {end});
  if (start.inputs != std::vector{graph.inputs[0]}) return std::nullopt;
  if (start.nodes.back().is("QLinearConv")) end_before_rounding(start);
  if (start.types.at(start.outputs[0]).type != ElementType::float32) return std::nullopt;
  return start;
}

// An input that holds the same random pattern of 0 and 1 in `channel`, whichever that is, and 0 in
// the other channels.
Tensor noise_in(int channel, const graph::ValueType& type, bool channels_last) {
  const std::int64_t depth = type.shape[channels_last ? 3 : 1];
  const std::int64_t pixels = element_count(type.shape) / type.shape[0] / depth;
  std::vector<double> values(element_count(type.shape));
  std::mt19937 random(1);
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    values[channels_last ? pixel * depth + channel : channel * pixels + pixel] = random() % 2;
  }
  return make_tensor(type.type, type.shape, values);
}

void remove_mean(std::vector<double>& values) {
  const double sum = std::reduce(values.begin(), values.end());
  for (double& value : values) value -= sum / static_cast<double>(values.size());
}

// What the noise adds to one filter's outputs in the middle of the picture, less its mean. The
// outputs `at_rest`, for an input of zeros, are not flat if the graph subtracts a mean and then
// pads.
std::vector<double> response(const Tensor& output, const Tensor& at_rest, std::int64_t filter) {
  const std::size_t pixels = output.shape[2] * output.shape[3];
  const std::size_t count = std::min(pixels, most_pixels);
  const std::size_t first = filter * pixels + (pixels - count) / 2;
  std::vector<double> values(count);
  std::ranges::transform(elements<float>(output).subspan(first, count),
                         elements<float>(at_rest).subspan(first, count), values.begin(),
                         std::minus());
  remove_mean(values);
  return values;
}

double mean_product(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

}  // namespace

std::optional<FirstLayer> measure_first_layer(const Graph& graph, const Preprocessing& photo) {
  const std::optional<Graph> start = up_to_first_layer(graph);
  if (!start) return std::nullopt;
  const graph::Session session(*start, {.optimize = false});
  const int depth = photo.color == ColorOrder::grey ? 1 : 3;
  const graph::ValueType& type = graph.types.at(graph.inputs[0]);
  const Tensor zeros =
      make_tensor(type.type, type.shape, std::vector<double>(element_count(type.shape)));
  std::vector<Tensor> at_rest;
  session.run({&zeros, 1}, at_rest);
  std::vector<std::vector<Tensor>> outputs(depth);
  for (int channel = 0; channel < depth; ++channel) {
    const Tensor input = noise_in(channel, type, photo.channels_last);
    session.run({&input, 1}, outputs[channel]);
  }

  // Sums over the filters, each of which counts alike however large its weights are.
  std::array<double, 3> energies = {};
  std::array<double, 2> neighbours = {};
  std::vector<double> gains;
  for (std::int64_t filter = 0; filter < outputs[0][0].shape[1]; ++filter) {
    std::vector<std::vector<double>> responses;
    double total = 0;
    for (const std::vector<Tensor>& output : outputs) {
      responses.push_back(response(output[0], at_rest[0], filter));
      total += mean_product(responses.back(), responses.back());
    }
    if (!std::isnormal(total)) continue;
    gains.push_back(2 * std::sqrt(total));  // The noise has a standard deviation of a half.
    for (int c = 0; c < depth; ++c) {
      energies[c] += mean_product(responses[c], responses[c]) / total;
      if (c > 0) neighbours[c - 1] += mean_product(responses[c - 1], responses[c]) / total;
    }
  }
  if (std::ssize(gains) < fewest_filters) return std::nullopt;
  std::ranges::sort(gains);
  FirstLayer layer{.gain = gains[gains.size() / 2]};
  if (depth == 1) return layer;
  const double likeness = (neighbours[0] / std::sqrt(energies[0] * energies[1]) +
                           neighbours[1] / std::sqrt(energies[1] * energies[2])) /
                          2;
  if (!(likeness >= least_likeness)) return std::nullopt;
  for (int c = 0; c < 3; ++c) layer.shares[c] = energies[c] / static_cast<double>(gains.size());
  return layer;
}

}  // namespace amble::infer

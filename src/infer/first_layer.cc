#include "infer/first_layer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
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

// The graph up to its first convolution, with the batch normalisation that may follow that.
std::optional<Graph> up_to_first_layer(const Graph& graph) {
  const auto layer = [&](const Node& node) { return is_layer(graph, node); };
  if (std::ranges::count_if(graph.nodes, layer) < fewest_layers) return std::nullopt;
  const Node& first = *std::ranges::find_if(graph.nodes, layer);
  if (!first.is("Conv")) return std::nullopt;
  std::string end = first.outputs[0];
  for (const Node& node : graph.nodes) {
    if (node.is("BatchNormalization") && node.inputs[0] == end) end = node.outputs[0];
  }
  const graph::ValueType* type = graph.fixed_type(end);
  if (type == nullptr || type->type != ElementType::float32 || type->shape.size() != 4 ||
      type->shape[1] < fewest_filters) {
    return std::nullopt;
  }
  Graph start = graph::cut_graph(graph, graph.inputs, {end});
  if (start.inputs != std::vector{graph.inputs[0]}) return std::nullopt;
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

// Outputs of one filter from the middle of the picture, less their mean.
std::vector<double> response(const Tensor& output, std::int64_t filter) {
  const std::size_t pixels = output.shape[2] * output.shape[3];
  const std::size_t count = std::min(pixels, most_pixels);
  const auto part = elements<float>(output).subspan(filter * pixels + (pixels - count) / 2, count);
  std::vector<double> values(part.begin(), part.end());
  remove_mean(values);
  return values;
}

double mean_product(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

// Each filter's output in the middle of a picture that has the value `level` everywhere.
std::vector<double> flat_response(const graph::Session& session, const graph::ValueType& type,
                                  double level) {
  const Tensor input =
      make_tensor(type.type, type.shape, std::vector<double>(element_count(type.shape), level));
  std::vector<Tensor> outputs;
  session.run({&input, 1}, outputs);
  const Shape& shape = outputs[0].shape;
  std::vector<double> values(shape[1]);
  for (std::int64_t filter = 0; filter < shape[1]; ++filter) {
    values[filter] =
        elements<float>(outputs[0])[(filter * shape[2] + shape[2] / 2) * shape[3] + shape[3] / 2];
  }
  return values;
}

// Batch normalisation gives each filter a bias that cancels its response to the mean input. So the
// biases fall with the sums of the weights, and the slope of that line is the mean.
double resting_level(const graph::Session& session, const graph::ValueType& type,
                     const std::vector<double>& gain_of_filter) {
  const std::vector<double> at_zero = flat_response(session, type, 0);
  const std::vector<double> at_one = flat_response(session, type, 1);
  const double least_gain = 1e-3 * std::ranges::max(gain_of_filter);
  std::vector<double> sums;
  std::vector<double> biases;
  for (std::size_t filter = 0; filter < gain_of_filter.size(); ++filter) {
    if (gain_of_filter[filter] < least_gain) continue;
    sums.push_back((at_one[filter] - at_zero[filter]) / gain_of_filter[filter]);
    biases.push_back(at_zero[filter] / gain_of_filter[filter]);
  }
  if (std::ssize(sums) < fewest_filters) return 0;
  remove_mean(sums);
  remove_mean(biases);
  const double r = mean_product(sums, biases) /
                   std::sqrt(mean_product(sums, sums) * mean_product(biases, biases));
  const double level = -r * std::sqrt((static_cast<double>(sums.size()) - 2) / (1 - r * r));
  return std::isnan(level) ? 0 : level;
}

}  // namespace

std::optional<FirstLayer> measure_first_layer(const Graph& graph, const Preprocessing& photo) {
  const std::optional<Graph> start = up_to_first_layer(graph);
  if (!start) return std::nullopt;
  const graph::Session session(*start, {.optimize = false});
  const int depth = photo.color == ColorOrder::grey ? 1 : 3;
  std::vector<std::vector<Tensor>> outputs(depth);
  for (int channel = 0; channel < depth; ++channel) {
    const Tensor input = noise_in(channel, graph.types.at(graph.inputs[0]), photo.channels_last);
    session.run({&input, 1}, outputs[channel]);
  }

  // Sums over the filters, each of which counts alike however large its weights are.
  std::array<double, 3> energies = {};
  std::array<double, 2> neighbours = {};
  std::vector<double> gains;
  std::vector<double> gain_of_filter(outputs[0][0].shape[1]);
  for (std::int64_t filter = 0; filter < outputs[0][0].shape[1]; ++filter) {
    std::vector<std::vector<double>> responses;
    double total = 0;
    for (const std::vector<Tensor>& output : outputs) {
      responses.push_back(response(output[0], filter));
      total += mean_product(responses.back(), responses.back());
    }
    if (!std::isnormal(total)) continue;
    gains.push_back(2 * std::sqrt(total));  // The noise has a standard deviation of a half.
    gain_of_filter[filter] = gains.back();
    for (int c = 0; c < depth; ++c) {
      energies[c] += mean_product(responses[c], responses[c]) / total;
      if (c > 0) neighbours[c - 1] += mean_product(responses[c - 1], responses[c]) / total;
    }
  }
  if (std::ssize(gains) < fewest_filters) return std::nullopt;
  std::ranges::sort(gains);
  FirstLayer layer{.gain = gains[gains.size() / 2]};
  layer.resting_level = resting_level(session, graph.types.at(graph.inputs[0]), gain_of_filter);
  if (depth == 1) return layer;
  const double likeness = (neighbours[0] / std::sqrt(energies[0] * energies[1]) +
                           neighbours[1] / std::sqrt(energies[1] * energies[2])) /
                          2;
  if (!(likeness >= least_likeness)) return std::nullopt;
  for (int c = 0; c < 3; ++c) layer.shares[c] = energies[c] / static_cast<double>(gains.size());
  return layer;
}

}  // namespace amble::infer

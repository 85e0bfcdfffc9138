#include "infer/trial/drift.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "infer/network.h"
#include "infer/trial/trial.h"

namespace amble::infer {
namespace {

// The layers that are watched, by how far through the network they are. The first ones still follow
// the pixels, and the last ones hardly vary unless the photo has objects.
constexpr std::array<double, 5> watched_depths = {0.15, 0.3, 0.45, 0.6, 0.8};
constexpr std::int64_t fewest_channels = 8;
constexpr std::int64_t fewest_places = 16;
constexpr std::int64_t most_places = 256;
constexpr int most_user_photos = 3;
// If one scaling drifts so many times less than all others on the witness, no photo will alter
// that.
constexpr double conclusive_lead = 2.5;
// Pixels that are scaled far too small look like no picture at all, so nothing disturbs the layers.
// A drift below the first limit counts only if moving the picture causes at least the second.
constexpr double suspicious_drift = 0.1;
constexpr double least_drift_when_moved = 0.3;

struct WatchedLayer {
  std::string value;
  std::int64_t channels = 0;
  std::int64_t places = 0;  // Pixels or tokens.
  bool channels_last = false;
};

std::vector<WatchedLayer> watched_layers(const graph::Graph& graph) {
  std::vector<WatchedLayer> all;
  for (const graph::Node& node : graph.nodes) {
    const graph::ValueType* type = graph.fixed_type(node.outputs[0]);
    if (type == nullptr || type->shape.size() < 3 || !is_layer(graph, node)) continue;
    const bool last = node.op.find("Conv") == std::string::npos;
    const std::int64_t channels = last ? type->shape.back() : type->shape[1];
    if (channels < fewest_channels || type->shape[0] == 0) continue;
    const std::int64_t places = element_count(type->shape) / channels / (last ? 1 : type->shape[0]);
    if (places >= fewest_places) all.push_back({node.outputs[0], channels, places, last});
  }
  if (all.empty()) return {};
  std::vector<WatchedLayer> watched;
  for (const double depth : watched_depths) {
    const WatchedLayer& layer = all[std::lround(depth * static_cast<double>(all.size() - 1))];
    if (watched.empty() || watched.back().value != layer.value) watched.push_back(layer);
  }
  for (WatchedLayer& layer : watched) layer.value = end_of_layer(graph, layer.value);
  return watched;
}

// The mean squared difference between two runs, over the sum of their variances.
double channel_drift(const WatchedLayer& layer, std::int64_t channel, const float* plain,
                     const float* dark) {
  // An odd step visits every column of a map whose width is a power of two.
  const std::int64_t step = layer.places / most_places | 1;
  double count = 0;
  double differences = 0;
  double squares = 0;
  double plain_sum = 0;
  double dark_sum = 0;
  for (std::int64_t place = 0; place < layer.places; place += step) {
    const std::int64_t at =
        layer.channels_last ? place * layer.channels + channel : channel * layer.places + place;
    const double a = plain[at];
    const double b = dark[at];
    ++count;
    differences += (a - b) * (a - b);
    squares += a * a + b * b;
    plain_sum += a;
    dark_sum += b;
  }
  return differences / (squares - (plain_sum * plain_sum + dark_sum * dark_sum) / count);
}

// That of the median channel. A layer whose channels are all flat has passed on nothing of the
// picture, which counts as much as noise.
double layer_drift(const WatchedLayer& layer, const Tensor& plain, const Tensor& dark) {
  std::vector<double> drifts;
  for (std::int64_t channel = 0; channel < layer.channels; ++channel) {
    const double drift =
        channel_drift(layer, channel, elements<float>(plain).data(), elements<float>(dark).data());
    if (std::isnormal(drift) && drift > 0) drifts.push_back(drift);
  }
  if (drifts.empty()) return 1;
  std::ranges::sort(drifts);
  return drifts[drifts.size() / 2];
}

// For each scaling, the mean logarithm of the layers' drifts on one picture.
std::vector<double> log_drifts(Trial& trial, int picture, const std::vector<WatchedLayer>& layers,
                               const std::vector<Preprocessing>& scalings) {
  std::vector<double> logs;
  logs.reserve(scalings.size());
  for (const Preprocessing& scaling : scalings) {
    trial.use(scaling);
    const std::vector<Tensor> plain = trial.run(trial.inputs(picture));
    const auto log_drift = [&](Change change) {
      const std::vector<Tensor> changed = trial.run(trial.inputs(picture, change));
      double sum = 0;
      for (std::size_t i = 0; i < layers.size(); ++i) {
        sum += std::log(layer_drift(layers[i], plain[i], changed[i]));
      }
      return sum / static_cast<double>(layers.size());
    };
    const double darkened = log_drift(Change::dark);
    const bool is_blind = darkened < std::log(suspicious_drift) &&
                          log_drift(Change::moved) < std::log(least_drift_when_moved);
    logs.push_back(is_blind ? 0 : darkened);  // Like a flat layer, that counts as much as noise.
  }
  return logs;
}

bool is_conclusive(std::vector<double> logs) {
  std::ranges::sort(logs);
  return logs.size() < 2 || logs[1] - logs[0] >= std::log(conclusive_lead);
}

}  // namespace

std::vector<Drift> measure_drift(const graph::Graph& graph, const TrialPhotos& photos,
                                 const std::vector<Preprocessing>& scalings) {
  const std::vector<WatchedLayer> layers = watched_layers(graph);
  if (layers.empty()) return {};
  std::vector<std::string> values;
  values.reserve(layers.size());
  for (const WatchedLayer& layer : layers) values.push_back(layer.value);
  graph::Graph inner = graph::cut_graph(graph, graph.inputs, values);
  if (inner.inputs.empty() || inner.inputs[0] != graph.inputs[0]) return {};
  const TrialPhotos pictures = photos.after_witness(most_user_photos);
  if (std::ssize(inner.inputs) > 1 + std::ssize(pictures.sample(0, Change::none).tensors)) {
    return {};
  }
  Trial trial(std::move(inner), pictures, scalings[0]);

  const std::vector<double> witness = log_drifts(trial, 0, layers, scalings);
  const int affordable = trial.affordable_pictures(2 * static_cast<int>(scalings.size()));
  const int count =
      is_conclusive(witness) ? 1 : std::min(std::max(affordable, 2), pictures.count());
  std::vector<double> sums = witness;
  for (int picture = 1; picture < count; ++picture) {
    const std::vector<double> logs = log_drifts(trial, picture, layers, scalings);
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += logs[k];
  }
  std::vector<Drift> drifts;
  drifts.reserve(sums.size());
  for (std::size_t k = 0; k < sums.size(); ++k) {
    drifts.push_back({std::exp(witness[k]), std::exp(sums[k] / count)});
  }
  return drifts;
}

}  // namespace amble::infer

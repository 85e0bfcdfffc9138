#include "compile/check/tensor_noise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/element.h"
#include "compile/check/chain.h"
#include "compile/quantize/logits.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

constexpr int most_noise_samples = 4;

// Whether the node gives an activation its input, or is a part of a gated one. Much of the noise
// there goes no further.
bool is_inside_activation(const Flow& flow, const graph::Node& node) {
  const auto is_gate = [](const graph::Node* gate) {
    return gate != nullptr && graph::is_any(*gate, {"Sigmoid", "HardSigmoid"});
  };
  const auto narrows = [&](int index) {
    const graph::Node& reader = flow.graph().nodes[index];
    // The Mul that undoes channel factors stands between a value and its gate.
    const bool restores = reader.is("Mul") && is_gate(flow.only_reader(reader.outputs[0]));
    return restores || is_gate(&reader) || graph::clamps(reader) || reader.is("HardSwish");
  };
  return is_gate(&node) || std::ranges::any_of(flow.readers(node.outputs[0]), narrows);
}

}  // namespace

void NoiseSum::add(const Tensor& exact, const Tensor& rounded, bool logits) {
  const float* own = elements<float>(exact).data();
  const float* others = elements<float>(rounded).data();
  const std::size_t count = std::min(exact.bytes.size(), rounded.bytes.size()) / sizeof(float);
  for (std::size_t i = 0; i < count; ++i) {
    const double value = logits ? 1 / (1 + std::exp(-own[i])) : own[i];
    const double error = value - (logits ? 1 / (1 + std::exp(-others[i])) : others[i]);
    signal_ += value * value;
    noise_ += error * error;
  }
}

double NoiseSum::signal_to_noise() const {
  return -10 * std::log10(noise_ == 0 ? 1e-20 : std::clamp(noise_ / signal_, 1e-20, 1e20));
}

void expose_rounded_tensors(graph::Graph& twin, graph::Graph& quantized) {
  const graph::Graph before = twin;
  const Flow flow(before);
  const Flow rounded_flow(quantized);
  for (const graph::Node& node : before.nodes) {
    const std::string& name = node.outputs[0];
    const graph::Node* last = rounded_flow.producer(name);
    if (flow.is_output(name) || last == nullptr) continue;
    if (!graph::is_any(*last, {"DequantizeLinear", "Cast"})) continue;
    if (graph::moves(node) || graph::selects(node) || is_inside_activation(flow, node)) continue;
    twin.outputs.push_back(name);
    quantized.outputs.push_back(name);
  }
}

std::vector<TensorNoise> noise_along_graph(const SourceModel& source, std::vector<Part> parts,
                                           const Samples& samples) {
  const Flow flow(source.graph);
  std::vector<std::string> names;
  std::set<std::string> logits;
  Chain rounded;
  parts.pop_back();
  for (Part& part : parts) {
    if (part.on_device) {
      logits.merge(find_logits(flow, part.graph.outputs));
      graph::Graph twin = graph::cut_graph(source.graph, part.graph.inputs, part.graph.outputs);
      expose_rounded_tensors(twin, part.graph);
      names.insert(names.end(), twin.outputs.begin(), twin.outputs.end());
    }
    rounded.add(std::move(part.graph));
  }
  if (names.empty()) return {};
  std::ranges::sort(names, {}, [&](const std::string& name) { return flow.writer(name); });
  Chain exact;
  exact.add(graph::cut_graph(source.graph, source.graph.inputs, names));
  std::vector<NoiseSum> sums(names.size());
  Feeder feeder(source);
  for (int index = 0; index < std::min(samples.count, most_noise_samples); ++index) {
    std::vector<Tensor> call = std::move(feeder.calls(samples.get(index)).at(0));
    Values inputs;
    for (std::size_t i = 0; i < call.size(); ++i) {
      inputs[source.graph.inputs[i]] = std::move(call[i]);
    }
    const Values expected = exact.run(inputs);
    const Values found = rounded.run(inputs);
    for (std::size_t i = 0; i < names.size(); ++i) {
      sums[i].add(expected.at(names[i]), found.at(names[i]), logits.contains(names[i]));
    }
  }
  std::vector<TensorNoise> noise;
  noise.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    noise.push_back({names[i], sums[i].signal_to_noise()});
  }
  return noise;
}

}  // namespace amble::compiler

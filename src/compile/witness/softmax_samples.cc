#include "compile/witness/softmax_samples.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "amble/convert.h"
#include "base/element.h"
#include "base/shape.h"
#include "graph/activations.h"
#include "graph/edit.h"
#include "graph/session.h"

namespace amble::compiler {
namespace {

// A float holds every whole number up to this.
constexpr std::int64_t most_numbered_elements = 1 << 24;

std::vector<Tensor> blank_inputs(const graph::Graph& graph) {
  std::vector<Tensor> inputs;
  for (const std::string& name : graph.inputs) {
    const Shape& shape = graph.types.at(name).shape;
    inputs.push_back({name, ElementType::float32, shape,
                      std::vector<std::byte>(element_count(shape) * sizeof(float))});
  }
  return inputs;
}

}  // namespace

// Gives every element a number of its own, runs the movements alone, and sees where each arrives.
SoftmaxSampler::SoftmaxSampler(const graph::Graph& tail,
                               const std::vector<host::TensorSamples>& tensors) {
  std::vector<std::string> before;
  std::vector<std::string> after;
  for (const std::size_t node : graph::activated_inputs(tail, "Softmax").nodes) {
    if (std::ranges::count(before, tail.nodes[node].inputs[0]) > 0) continue;
    before.push_back(tail.nodes[node].inputs[0]);
    after.push_back(tail.nodes[node].outputs[0]);
  }
  if (before.empty()) return;
  softmaxes_ = graph::cut_graph(tail, tail.inputs, after);
  const graph::Graph movements = graph::cut_graph(tail, tail.inputs, before);
  std::vector<Tensor> numbered = blank_inputs(movements);
  std::map<std::string, std::int64_t> first_numbers;
  std::int64_t next = 0;
  for (Tensor& input : numbered) {
    const std::span<float> numbers = elements<float>(input);
    const bool is_sampled = std::ranges::count(tensors, input.name, &host::TensorSamples::name) > 0;
    if (!is_sampled || next + std::ssize(numbers) > most_numbered_elements) return;
    std::iota(numbers.begin(), numbers.end(), static_cast<float>(next));
    first_numbers[input.name] = next;
    next += std::ssize(numbers);
  }
  std::vector<Tensor> moved;
  graph::Session(movements, {.optimize = false}).run(numbered, moved);
  std::vector<std::optional<Arrival>> by_number(next);
  for (std::size_t output = 0; output < moved.size(); ++output) {
    const std::span<const float> numbers = elements<float>(std::as_const(moved[output]));
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      by_number.at(static_cast<std::size_t>(numbers[i])) = Arrival{output, i};
    }
  }
  for (const host::TensorSamples& samples : tensors) {
    if (!first_numbers.contains(samples.name)) continue;
    std::vector<Arrival> arrivals;
    for (const std::int64_t index : samples.indices) {
      if (const auto& arrival = by_number[first_numbers[samples.name] + index]) {
        arrivals.push_back(*arrival);
      }
    }
    if (arrivals.size() == samples.indices.size()) arrivals_[samples.name] = std::move(arrivals);
  }
}

void SoftmaxSampler::add_form(const runtime::HeldTensors& held,
                              std::vector<host::TensorSamples>& tensors) const {
  if (arrivals_.empty()) return;
  std::vector<Tensor> inputs = blank_inputs(softmaxes_);
  for (Tensor& input : inputs) {
    const runtime::HeldTensor& value = held.at(input.name);
    unpack(value.spec, value.bytes, elements<float>(input));
  }
  std::vector<Tensor> outputs;
  graph::Session(softmaxes_, {.optimize = false}).run(inputs, outputs);
  for (host::TensorSamples& samples : tensors) {
    if (!arrivals_.contains(samples.name)) continue;
    std::vector<float>& values = samples.after_softmax.emplace_back();
    for (const Arrival& arrival : arrivals_.at(samples.name)) {
      values.push_back(elements<float>(outputs[arrival.output])[arrival.index]);
    }
  }
}

}  // namespace amble::compiler

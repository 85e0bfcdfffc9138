#include "load/tail_binding.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "graph/activations.h"
#include "load/plan_tail.h"

namespace amble::load {
namespace {

using graph::Graph;
using host::AxisOrder;
using host::NamedShape;
using plan::Plan;

TensorSpec& tensor_named(Plan& plan, const std::string& name) {
  return *std::ranges::find(plan.tensors, name, &TensorSpec::name);
}

// One sample of each input, as a graph may take the device's whole batch.
std::vector<NamedShape> sample_inputs(const Graph& tail, std::int64_t batch) {
  std::vector<NamedShape> inputs;
  inputs.reserve(tail.inputs.size());
  for (const std::string& name : tail.inputs) {
    Shape shape = tail.types.at(name).shape;
    if (!shape.empty() && shape[0] == batch) shape[0] = 1;
    inputs.push_back({name, shape});
  }
  return inputs;
}

bool some_have_equal_size(const std::vector<NamedShape>& inputs) {
  std::set<std::int64_t> sizes;
  for (const NamedShape& input : inputs) sizes.insert(element_count(input.shape));
  return sizes.size() < inputs.size();
}

// A reshape of a channels-last map, such as 1x80x400 of 1x20x20x80, may follow a transpose.
bool reshapes_channels_first(const Shape& output, const Shape& input) {
  return output.size() > 2 && input.size() > 2 && input[1] == output.back();
}

}  // namespace

void put_channels_first(Plan& plan, const std::string& name) {
  TensorSpec& tensor = tensor_named(plan, name);
  tensor = channels_first(tensor);
}

std::vector<std::string> bind_tail(Plan& plan, const Graph& tail, host::Clues clues) {
  const std::vector<NamedShape> inputs = sample_inputs(tail, batch_of(plan));
  std::vector<TensorSpec> outputs;
  outputs.reserve(plan.outputs.size());
  for (const TensorSpec& tensor : plan.tensors_named(plan.outputs)) {
    const Shape shape = sample_shape(plan, tensor);
    const bool has_one_scale = tensor.quantization.scales.size() == 1;
    outputs.push_back(shape == tensor.shape
                          ? tensor
                          : TensorSpec{tensor.name, tensor.type, shape,
                                       has_one_scale ? tensor.quantization : Quantization{}});
  }
  // Finding the scores takes a while, and only a tie needs them.
  if (some_have_equal_size(inputs)) clues.scores = graph::activated_inputs(tail, "Sigmoid").inputs;

  const std::vector<host::Match> matches = host::match_tensors(inputs, outputs, clues);
  std::vector<std::string> feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec& output = outputs[matches[i].tensor];
    feeds.push_back(output.name);
    if (plan.reshapes.contains(output.name)) continue;
    TensorSpec& tensor = tensor_named(plan, output.name);
    if (!matches[i].axes) {
      const bool turns = clues.axes == AxisOrder::channels_last &&
                         reshapes_channels_first(output.shape, inputs[i].shape);
      if (turns) put_channels_first(plan, output.name);
    } else if (matches[i].axes != AxisOrder::logical || output.shape != inputs[i].shape) {
      tensor = host::logical_view(tensor, inputs[i].shape, *matches[i].axes);
    }
  }
  return feeds;
}

void drop_applied_sigmoids(Graph& tail, const Plan& plan, const std::vector<std::string>& feeds) {
  std::set<std::string> done;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const bool probable = host::content_of(plan.tensor(feeds[i])) == host::Content::probabilities;
    if (probable) done.insert(tail.inputs[i]);
  }
  if (done.empty()) return;
  const std::set<std::string> logits = graph::activated_inputs(tail, "Sigmoid").inputs;
  std::erase_if(done, [&](const std::string& name) { return !logits.contains(name); });
  for (const std::string& name : done) {
    note("the tail's Sigmoid on '{}' is left out, as its range shows that the device ran it", name);
  }
  if (!done.empty()) graph::drop_sigmoids(tail, done);
}

}  // namespace amble::load

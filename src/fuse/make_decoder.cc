#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "amble/convert.h"
#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "fuse/dense_nodes.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/activations.h"
#include "graph/edit.h"
#include "graph/session.h"
#include "host/binding/binder.h"
#include "host/bound/probes.h"
#include "host/decode/decoder_impl.h"
#include "host/program/selector.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using host::Binding;
using host::NamedShape;

// Unpacks the raw buffers and runs a graph on ONNX Runtime. Copies share the session.
class GraphTail final : public host::DenseTail {
 public:
  GraphTail(const Graph& graph, Binding binding, std::string description)
      : graph_(std::make_shared<const Graph>(graph)),
        session_(std::make_shared<const graph::Session>(graph)),
        binding_(std::move(binding)),
        description_(std::move(description)) {
    for (const std::string& name : graph.inputs) {
      const graph::ValueType& type = graph.types.at(name);
      inputs_.push_back({name, type.type, type.shape});
      inputs_.back().bytes.resize(element_count(type.shape) * element_size(type.type));
    }
  }

  void run(std::span<const Bytes> tensors, std::vector<Tensor>& outputs) override {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const TensorSpec& sample = binding_.samples[i];
      const Bytes buffer = tensors[binding_.tensors[i]];
      Tensor& input = inputs_[i];
      if (input.type == ElementType::float32) {
        unpack(sample, buffer, elements<float>(input).first(element_count(sample.shape)));
      } else {
        convert(sample, buffer, {input.name, input.type, sample.shape}, input.bytes);
      }
    }
    for (const auto& [place, activation] : applied_) {
      for (float& value : elements<float>(inputs_[place])) {
        value = host::logit_of(value, activation);
      }
    }
    session_->run(inputs_, outputs);
  }

  std::vector<host::ValueInput> value_inputs() const override {
    const std::set<std::string> sigmoids = graph::activated_inputs(*graph_, "Sigmoid").inputs;
    const std::set<std::string> softmaxes = graph::activated_inputs(*graph_, "Softmax").inputs;
    std::vector<host::ValueInput> found;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      if (!is_floating(inputs_[i].type)) continue;
      found.push_back({i, binding_.tensors[i], binding_.samples[i], {}, true});
      if (sigmoids.contains(inputs_[i].name)) found.back().activation = host::Activation::sigmoid;
      if (softmaxes.contains(inputs_[i].name)) found.back().activation = host::Activation::softmax;
    }
    return found;
  }

  void take_probabilities(const host::ValueInput& input) override {
    applied_.erase(input.place);
    if (input.activation) applied_[input.place] = *input.activation;
  }

  std::unique_ptr<host::DenseTail> clone() const override {
    return std::make_unique<GraphTail>(*this);
  }
  std::string describe() const override { return description_; }

 private:
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const graph::Session> session_;
  Binding binding_;
  std::string description_;
  std::vector<Tensor> inputs_;
  std::map<int, host::Activation> applied_;  // By input, what the device has done already.
};

void add_dense_tail(const Graph& tail, const std::vector<NamedShape>& outputs,
                    std::string description, host::DecoderParts& parts) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const NamedShape& output : outputs) names.push_back(output.name);
  const Graph dense = graph::cut_graph(tail, tail.inputs, names);
  const std::vector<NamedShape> inputs =
      for_one_frame(tail, parts.task, shapes_of(dense, dense.inputs));
  Binding binding = host::bind_tensors(inputs, parts.tensors);
  parts.batch = binding.batch;
  parts.dense = std::make_unique<GraphTail>(dense, std::move(binding), std::move(description));
  if (have_fixed_shapes(outputs)) parts.dense_outputs = outputs;
}

}  // namespace

Decoder make_decoder(const Graph& tail, std::vector<TensorSpec> tensors, const Task& task,
                     Size input_size, Engine engine, const std::vector<host::GateHint>& hints) {
  host::require_selectors(task);
  host::DecoderParts parts = {
      .tensors = std::move(tensors), .task = task, .input_size = input_size, .hints = hints};
  const std::vector<NamedShape> outputs = shapes_of(tail, tail.outputs);
  if (engine == Engine::onnxruntime) {
    add_dense_tail(tail, outputs, "dense: the tail runs on ONNX Runtime, as asked", parts);
    return host::assemble_decoder(std::move(parts));
  }
  const graph::Node* slow =
      engine == Engine::automatic ? slow_reduction(tail, task, parts.tensors) : nullptr;
  if (slow != nullptr) {
    add_dense_tail(
        tail, outputs,
        text("dense: the tail runs on ONNX Runtime, which is quicker at {}", slow->label()), parts);
    return host::assemble_decoder(std::move(parts));
  }
  TracedTail traced = trace_tail(tail, task);
  if (engine == Engine::fused && !traced.obstacle.empty()) {
    fail(ErrorCode::unsupported,
         "the tail cannot be fused ({}); use --engine auto to run that part on ONNX Runtime",
         traced.obstacle);
  }
  // Raw outputs that a dense graph has begun are quickest finished by it, and keep their types.
  if (!traced.program || (task.kind == TaskKind::raw && !traced.obstacle.empty())) {
    add_dense_tail(tail, outputs,
                   text("dense: the tail runs on ONNX Runtime ({})", traced.obstacle), parts);
    return host::assemble_decoder(std::move(parts));
  }
  if (!traced.obstacle.empty()) {
    add_dense_tail(
        tail, traced.dense_outputs,
        text("partly dense: ONNX Runtime runs up to {}; the rest is fused", traced.obstacle),
        parts);
  }
  parts.program = std::move(traced.program);
  return host::assemble_decoder(std::move(parts));
}

std::optional<std::string> stored_row_program(const Graph& tail, const Task& task) {
  const TracedTail traced = trace_tail(tail, task);
  if (!traced.obstacle.empty()) return std::nullopt;
  return host::serialize(*traced.program);
}

std::vector<std::string> gateable_inputs(const Graph& tail, const Task& task) {
  if (task.kind != TaskKind::detect) return {};
  const TracedTail traced = trace_tail(tail, task);
  if (!traced.obstacle.empty()) return {};
  // The gates that the program would get on plain int8 tensors show what is scanned.
  std::vector<host::BoundInput> bound_inputs;
  for (const NamedShape& input : traced.program->inputs) {
    const TensorSpec spec = {input.name, ElementType::int8, input.shape, {{0.125f}}};
    bound_inputs.push_back({checked(spec), static_cast<int>(bound_inputs.size())});
  }
  std::vector<std::string> names;
  for (const host::Segment& segment : traced.program->detections.segments) {
    const std::vector<host::ProbeSet> sets =
        host::derive_probes(*host::bind_segment(segment, bound_inputs));
    if (sets.size() != 1) continue;
    const auto& probes = sets[0].probes;
    const int tensor = probes.begin()->first.tensor;
    const NamedShape& input = traced.program->inputs[tensor];
    const bool all_channels = probes.rbegin()->first.tensor == tensor && input.shape.size() == 4 &&
                              input.shape[1] == std::ssize(probes);
    if (all_channels && probes.size() > 1) names.push_back(input.name);
  }
  return names;
}

}  // namespace amble::fuse

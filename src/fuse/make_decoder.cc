#include <algorithm>
#include <utility>

#include "amble/convert.h"
#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/edit.h"
#include "graph/session.h"
#include "host/bound/probes.h"
#include "host/decoder_impl.h"
#include "host/ports.h"

namespace amble {
namespace {

// Unpacks the raw buffers and runs a graph on ONNX Runtime. Copies share the session.
class GraphTail final : public DenseTail {
 public:
  GraphTail(const Graph& graph, Binding binding, std::string description)
      : session_(std::make_shared<const Session>(graph)),
        binding_(std::move(binding)),
        description_(std::move(description)) {
    for (const std::string& name : graph.inputs) {
      const ValueType& type = graph.types.at(name);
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
    session_->run(inputs_, outputs);
  }

  std::unique_ptr<DenseTail> clone() const override { return std::make_unique<GraphTail>(*this); }
  std::string describe() const override { return description_; }

 private:
  std::shared_ptr<const Session> session_;
  Binding binding_;
  std::string description_;
  std::vector<Tensor> inputs_;
};

void add_dense_tail(const Graph& tail, const std::vector<Port>& outputs, std::string description,
                    DecoderParts& parts) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const Port& output : outputs) names.push_back(output.name);
  const Graph dense = cut_graph(tail, tail.inputs, names);
  const std::vector<Port> inputs = for_one_frame(tail, parts.task, ports_of(dense, dense.inputs));
  Binding binding = bind_ports(inputs, parts.tensors);
  parts.batch = binding.batch;
  parts.dense = std::make_unique<GraphTail>(dense, std::move(binding), std::move(description));
  if (have_fixed_shapes(outputs)) parts.dense_outputs = outputs;
}

}  // namespace

Decoder make_decoder(const Graph& tail, std::vector<TensorSpec> tensors, const Task& task,
                     Size input_size, Engine engine, const std::vector<GateHint>& hints) {
  DecoderParts parts = {
      .tensors = std::move(tensors), .task = task, .input_size = input_size, .hints = hints};
  const std::vector<Port> outputs = ports_of(tail, tail.outputs);
  if (engine == Engine::onnxruntime) {
    add_dense_tail(tail, outputs, "dense: the tail runs on ONNX Runtime, as asked", parts);
    return assemble_decoder(std::move(parts));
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
    return assemble_decoder(std::move(parts));
  }
  if (!traced.obstacle.empty()) {
    add_dense_tail(
        tail, traced.dense_outputs,
        text("partly dense: ONNX Runtime runs up to {}; the rest is fused", traced.obstacle),
        parts);
  }
  parts.program = std::move(traced.program);
  return assemble_decoder(std::move(parts));
}

std::optional<std::string> stored_row_program(const Graph& tail, const Task& task) {
  const TracedTail traced = trace_tail(tail, task);
  if (!traced.obstacle.empty()) return std::nullopt;
  return serialize(*traced.program);
}

std::vector<std::string> gateable_inputs(const Graph& tail, const Task& task) {
  if (task.kind != TaskKind::detect) return {};
  const TracedTail traced = trace_tail(tail, task);
  if (!traced.obstacle.empty()) return {};
  // The gates that the program would get on plain int8 tensors show what is scanned.
  std::vector<Source> sources;
  for (const Port& input : traced.program->inputs) {
    const TensorSpec spec = {input.name, ElementType::int8, input.shape, {{0.125f}}};
    sources.push_back({checked(spec), static_cast<int>(sources.size())});
  }
  std::vector<std::string> names;
  for (const Segment& segment : traced.program->detections.segments) {
    const std::vector<ProbeSet> sets = derive_probes(*bind_segment(segment, sources));
    if (sets.size() != 1) continue;
    const auto& probes = sets[0].probes;
    const int tensor = probes.begin()->first.tensor;
    const Port& input = traced.program->inputs[tensor];
    const bool all_channels = probes.rbegin()->first.tensor == tensor && input.shape.size() == 4 &&
                              input.shape[1] == std::ssize(probes);
    if (all_channels && probes.size() > 1) names.push_back(input.name);
  }
  return names;
}

}  // namespace amble

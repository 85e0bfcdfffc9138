#include "infer/trial/trial.h"

#include <algorithm>
#include <utility>

#include "base/element.h"
#include "fuse/fuse.h"
#include "graph/edit.h"
#include "infer/network.h"

namespace amble::infer {
namespace {

// One question of the trial may spend this many multiply-adds, which take about two seconds, or
// this many runs.
constexpr double most_cost = 8e10;
constexpr double most_runs = 160;
constexpr std::size_t most_remembered_bytes = std::size_t{128} << 20;

// ONNX Runtime's rewrites of a quantized graph change its rounding, and fail on some.
graph::SessionOptions session_options(const graph::Graph& graph) {
  return {.optimize = std::ranges::count(graph.nodes, "QuantizeLinear", &graph::Node::op) == 0};
}

// A graph that hands its inputs on. One more input, which nothing reads, has the model's batch, so
// that the rows of an output with no batch axis are not taken for one.
graph::Graph passing_graph(const std::vector<TensorSpec>& specs, std::int64_t batch) {
  graph::Graph graph{.opsets = {{"", graph::oldest_opset}}};
  for (const TensorSpec& spec : specs) {
    graph.inputs.push_back(spec.name);
    graph.types[spec.name] = {spec.type, spec.shape};
  }
  graph.outputs = graph.inputs;
  graph.inputs.push_back(graph::NameSet(graph).fresh("batch"));
  graph.types[graph.inputs.back()] = {.shape = {batch, 1}};
  return graph;
}

}  // namespace

Trial::Trial(graph::Graph graph, const TrialPhotos& photos, const Preprocessing& settings)
    : graph_(std::move(graph)),
      photos_(photos),
      session_(graph_, session_options(graph_)),
      cost_(cost_of_run(graph_)) {
  use(settings);
}

void Trial::use(const Preprocessing& settings) {
  current_ = std::ranges::find(settings_, settings) - settings_.begin();
  if (current_ == settings_.size()) settings_.push_back(settings);
  feeder_.emplace(graph_, settings);
}

std::vector<Tensor> Trial::inputs(int picture, Change change) {
  return std::move(feeder_->calls(photos_.sample(picture, change))[0]);
}

std::vector<Tensor> Trial::run(const std::vector<Tensor>& inputs) const {
  std::vector<Tensor> outputs;
  session_.run(inputs, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Tensor& output = outputs[i];
    if (output.type != ElementType::float32) {
      output = make_tensor(ElementType::float32, output.shape, to_doubles(output));
    }
    output.name = graph_.outputs[i];
  }
  return outputs;
}

Outputs Trial::outputs(int picture, Change change) {
  const std::tuple key(current_, picture, change);
  if (const auto found = remembered_.find(key); found != remembered_.end()) return found->second;
  auto outputs = std::make_shared<const std::vector<Tensor>>(run(inputs(picture, change)));
  for (const Tensor& output : *outputs) remembered_bytes_ += output.bytes.size();
  if (remembered_bytes_ <= most_remembered_bytes) remembered_[key] = outputs;
  return outputs;
}

int Trial::affordable_pictures(int runs) const {
  const int pictures = static_cast<int>(std::min(most_cost / cost_, most_runs)) / runs;
  return std::min(std::max(pictures, 1), photos_.count());
}

TaskReader::TaskReader(Trial& trial, Task task) : trial_(trial), task_(std::move(task)) {}

Results TaskReader::read(int picture, Change change, float conf) {
  const Outputs outputs = trial_.outputs(picture, change);
  std::vector<TensorSpec> specs;
  std::vector<Bytes> buffers;
  for (const Tensor& output : *outputs) {
    // A graph that has chosen no rows has found nothing.
    if (output.bytes.empty()) return {.task = task_.kind};
    specs.push_back({output.name, output.type, output.shape});
    buffers.emplace_back(output.bytes);
  }
  if (specs != specs_) {
    decoder_ = fuse::make_decoder(passing_graph(specs, trial_.batch()), specs, task_,
                                  trial_.settings().size, Engine::automatic);
    specs_ = std::move(specs);
  }
  Results results;
  decoder_->decode(buffers, results, {.conf = conf, .masks = false});
  return results;
}

float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.x1, b.x1) - std::max(a.x0, b.x0);
  const float height = std::min(a.y1, b.y1) - std::max(a.y0, b.y0);
  const bool meet = width > 0 && height > 0;
  if (!meet) return 0;
  const auto area = [](const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); };
  return width * height / (area(a) + area(b) - width * height);
}

}  // namespace amble::infer

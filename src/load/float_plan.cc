#include "load/float_plan.h"

#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "graph/onnx_io.h"
#include "infer/network.h"
#include "infer/reading.h"

namespace amble::load {
namespace {

using graph::Graph;

namespace fs = std::filesystem;

constexpr const char* core_file = "core.onnx";

OpenPlan plan_of(const fs::path& path, const infer::Reading& reading, const Graph& graph) {
  infer::Network network = infer::cut_after_layers(graph);
  plan::Plan plan{.name = path.stem().string(),
                  .inputs = graph.inputs,
                  .outputs = network.tail.inputs,
                  .preprocessing = reading.preprocessing,
                  .task = reading.task};
  for (const auto* names : {&graph.inputs, &std::as_const(network.layers.outputs)}) {
    for (const std::string& name : *names) {
      plan.tensors.push_back({name, graph.types.at(name).type, graph.types.at(name).shape});
    }
  }
  if (!network.layers.outputs.empty()) {
    plan.files[core_file] = graph::serialize_graph(network.layers);
    plan.stages.push_back({"core", plan::StageKind::device, network.layers.inputs,
                           network.layers.outputs, core_file, "onnx"});
  }
  return {std::move(plan), std::move(network.tail)};
}

}  // namespace

infer::Statement statement_of(const LoadOptions& options) {
  infer::Statement statement{.task = options.task,
                             .tail = options.tail,
                             .labels = options.labels,
                             .anchors = options.anchors,
                             .photo = options.photo,
                             .onnx = options.onnx};
  if (const std::optional<Preprocessing>& all = options.preprocessing) {
    const PhotoOptions& some = options.photo;
    statement.photo = {some.fit.value_or(all->fit), some.color.value_or(all->color),
                       some.mean.value_or(all->mean), some.std.value_or(all->std)};
  }
  return statement;
}

infer::Reading read_before_trial(const fs::path& path, infer::Statement statement) {
  statement.provisional = true;
  try {
    return infer::read_model(path, statement, infer::Need::task);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_task || statement.task) throw;
    infer::Reading reading = infer::read_model(path, statement, infer::Need::outputs);
    if (!infer::runs_on_photos(reading.graph)) throw;
    reading.task = Task{.kind = TaskKind::raw};
    return reading;
  }
}

FloatPlan open_float_plan(const fs::path& path, const LoadOptions& options) {
  if (!options.source.empty() || !options.bind.empty()) {
    fail(ErrorCode::invalid_argument,
         "'{}' runs as it is, with no device's outputs to bind; leave out --source and --bind",
         path.string());
  }
  const infer::Statement statement = statement_of(options);
  const bool lacks_photos = options.onnx.trial && options.onnx.photos.count == 0;
  const infer::Reading reading = lacks_photos
                                     ? read_before_trial(path, statement)
                                     : infer::read_model(path, statement, infer::Need::task);
  const bool awaits_trial = lacks_photos && infer::runs_on_photos(reading.graph);
  const Graph graph = infer::without_ruinous_rounding(reading.graph);
  if (!awaits_trial) {
    for (const std::string& words : reading.notes) note("{}", words);
    if (graph.nodes.size() != reading.graph.nodes.size()) {
      warn("a shared scale in '{}' has ruined its scores, so Amble keeps them in float",
           path.string());
    }
  }
  OpenPlan model = plan_of(path, reading, graph);
  model.plan.postamble = options.postamble;
  if (options.preprocessing && model.plan.preprocessing) {
    model.plan.preprocessing->fill = options.preprocessing->fill;
  }
  return {std::move(model), awaits_trial};
}

}  // namespace amble::load

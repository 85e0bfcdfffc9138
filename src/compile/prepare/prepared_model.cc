#include "compile/prepare/prepared_model.h"

#include <algorithm>
#include <cmath>

#include "base/placement.h"
#include "compile/prepare/fold_layers.h"
#include "compile/prepare/respell.h"
#include "compile/quantize/equalize.h"
#include "graph/codes.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "json/json.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using json::Json;

constexpr const char* recipe_options = "source/options.json";
constexpr const char* recipe_factors = "source/channel_factors.json";
constexpr const char* recipe_tail = "source/tail.onnx";

void refuse_dynamic_quantization(const Graph& graph, const std::filesystem::path& model) {
  for (const graph::Node& node : graph.nodes) {
    if (!node.op.starts_with("DynamicQuantize")) continue;
    fail(ErrorCode::unsupported,
         "'{}' is dynamically quantized: {} finds a new scale for every frame, whereas an NPU's "
         "scales are fixed when it is compiled; compile the float model that it was made from, or "
         "a static QDQ one",
         model.string(), node.label());
  }
}

void warn_of_integer_layers(const Graph& graph, const std::filesystem::path& model) {
  const auto found = std::ranges::find_if(graph.nodes, [](const graph::Node& node) {
    return graph::is_any(node, {"QLinearConv", "QLinearMatMul"});
  });
  if (found == graph.nodes.end()) return;
  warn(
      "'{}' is quantized with operators such as {}, which stay on the host; compile the float "
      "model that it was made from, or a QDQ one",
      model.string(), found->op);
}

void drop_ruinous_scales(SourceModel& source) {
  for (const auto& [name, scale] : source.given.activations) {
    source.given_ranges[name] = scale.range();
  }
  for (const auto& [name, mixture] : find_mixtures(Flow(source.graph), source.given_ranges)) {
    if (source.given.activations.erase(name) == 0 || name != mixture.origin) continue;
    warn(
        "a shared scale in the model has ruined its scores or other small values: {}; Amble drops "
        "that scale and keeps the tensor in float",
        mixture.describe());
  }
}

std::string options_text(const infer::Reading& reading) {
  Json shapes = Json::object();
  for (const auto& [name, shape] : reading.read_options.shapes) shapes.set(name, shape);
  Json constants = Json::object();
  for (const auto& [name, values] : reading.read_options.constants) constants.set(name, values);
  Json json = Json::object({{"shapes", shapes}, {"constants", constants}});
  if (reading.real_ends) json.set("real_ends", true);
  if (reading.peeled) json.set("peeled", true);
  if (const std::optional<Preprocessing>& photo = reading.preprocessing) {
    json.set("fit", fit_names[static_cast<std::size_t>(photo->fit)]);
    json.set("bgr", photo->color == ColorOrder::bgr);
    json.set("mean", std::vector(photo->mean.begin(), photo->mean.end()));
    json.set("std", std::vector(photo->std.begin(), photo->std.end()));
  }
  return json.dump(2);
}

// Repeats the steps that options_text and the stored tail record.
infer::Reading replay(const std::filesystem::path& model,
                      const std::map<std::string, std::string>& package_files) {
  const Json json = Json::parse(package_files.at(recipe_options), recipe_options);
  infer::Reading reading;
  for (const std::string& name : json["shapes"].keys()) {
    reading.read_options.shapes[name] = json["shapes"][name].integers();
  }
  for (const std::string& name : json["constants"].keys()) {
    reading.read_options.constants[name] = json["constants"][name].numbers();
  }
  reading.graph = infer::read_source_graph(model, reading.read_options);
  refuse_dynamic_quantization(reading.graph, model);
  if (json.find("real_ends") != nullptr) reading.real_ends = graph::make_ends_real(reading.graph);
  std::optional<Preprocessing>& photo = reading.preprocessing;
  photo = infer::default_preprocessing(reading.graph);
  if (photo && json.find("fit") != nullptr) {
    photo->fit = json["fit"].choice<Fit>(fit_names);
    if (json["bgr"].boolean()) photo->color = ColorOrder::bgr;
    for (std::size_t c = 0; c < 3; ++c) {
      photo->mean[c] = static_cast<float>(json["mean"].items(3)[c].number());
      photo->std[c] = static_cast<float>(json["std"].items(3)[c].number());
    }
  }
  if (package_files.contains(recipe_tail)) {
    reading.tail = graph::parse_graph(package_files.at(recipe_tail), recipe_tail,
                                      {.input_size = reading.input_size(), .head = &reading.graph});
    reading.graph = graph::join_graphs(reading.graph, *reading.tail);
  }
  infer::require_usable_ports(reading.graph, model);
  if (json.find("peeled") != nullptr) infer::peel(reading);
  return reading;
}

SourceModel prepare(const std::filesystem::path& model, const infer::Reading& reading) {
  warn_of_integer_layers(reading.graph, model);
  SourceModel source{.file = model,
                     .read_options = reading.read_options,
                     .tail = reading.tail,
                     .peeled = reading.peeled,
                     .original = reading.graph,
                     .graph = reading.graph,
                     .preprocessing = reading.preprocessing,
                     .task = reading.task,
                     .recipe = {{recipe_options, options_text(reading)}}};
  if (reading.tail) source.recipe[recipe_tail] = graph::serialize_graph(*reading.tail);
  source.given = take_scales(source.graph);
  respell(source.graph, source.given);
  fold_into_convolutions(source.graph, source.given);
  drop_ruinous_scales(source);
  return source;
}

infer::Reading read_with_notes(const std::filesystem::path& model, const CompileOptions& options,
                               infer::Need need) {
  const infer::Statement statement{
      .task = options.task,
      .tail = options.tail,
      .labels = options.labels,
      .anchors = options.anchors,
      .photo = {.fit = options.fit,
                .color = options.color,
                .mean = stated_mean(options),
                .std = options.std},
      .onnx = {options.shapes, options.constants, options.calibration, options.trial},
      .screen = [&](const Graph& graph) { refuse_dynamic_quantization(graph, model); }};
  infer::Reading reading = infer::read_model(model, statement, need);
  for (const std::string& words : reading.notes) note("{}", words);
  return reading;
}

}  // namespace

std::optional<std::array<float, 3>> stated_mean(const CompileOptions& options) {
  const auto left_out = [](float value) { return std::isnan(value); };
  if (std::ranges::all_of(options.mean, left_out)) return std::nullopt;
  std::array<float, 3> mean = options.mean;
  std::ranges::replace_if(mean, left_out, 0.0f);
  return mean;
}

SourceModel read_source(const std::filesystem::path& model, const CompileOptions& options,
                        infer::Need need) {
  return prepare(model, read_with_notes(model, options, need));
}

SourceModel read_with_own_outputs(const std::filesystem::path& model,
                                  const CompileOptions& options) {
  infer::Reading own = read_with_notes(model, options, infer::Need::outputs);
  std::optional<infer::Reading> whole;
  try {
    if (own.preprocessing && options.calibration.count > 0) {
      whole = read_with_notes(model, options, infer::Need::task);
    }
  } catch (const Error& error) {
    // Such a model needs no task. Without one, the check compares its raw outputs.
    if (error.code() != ErrorCode::bad_task) throw;
  }
  if (!whole || whole->real_ends || whole->graph.inputs != own.graph.inputs) {
    return prepare(model, own);
  }
  own.preprocessing = whole->preprocessing;
  SourceModel source = prepare(model, own);
  // What looks like a classifier or a segmenter may give features, all of whose values matter.
  if (!whole->peeled && (options.task || whole->task->kind == TaskKind::detect)) {
    source.decoding = {*whole->task, own.tail ? std::nullopt : whole->tail};
  }
  return source;
}

SourceModel reread_source(const std::filesystem::path& model,
                          const std::map<std::string, std::string>& package_files) {
  if (!package_files.contains(recipe_options)) {
    fail(ErrorCode::unsupported,
         "the package does not say how its model was read; use one that `amble compile` wrote");
  }
  SourceModel source = prepare(model, replay(model, package_files));
  if (!package_files.contains(recipe_factors)) return source;
  const Json json = Json::parse(package_files.at(recipe_factors), recipe_factors);
  ChannelFactors factors;
  for (const std::string& name : json.keys()) {
    const std::vector<double> list = json[name].numbers();
    factors[name].assign(list.begin(), list.end());
  }
  equalize_channels(source.graph, factors);
  return source;
}

void equalize_source(SourceModel& source, const ChannelFactors& factors) {
  equalize_channels(source.graph, factors);
  Json json = Json::object();
  for (const auto& [name, list] : factors) json.set(name, list);
  source.recipe[recipe_factors] = json.dump();
}

void report_progress(const Samples& samples, int done) {
  if (samples.progress && !samples.progress(done)) {
    fail(ErrorCode::cancelled, "the work was cancelled");
  }
}

}  // namespace amble::compiler

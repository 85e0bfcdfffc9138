#include "load/tflite/tflite_plan.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/onnx_io.h"
#include "infer/head/exported_head.h"
#include "infer/infer.h"
#include "infer/infer_detection.h"
#include "infer/trial/scaling.h"
#include "load/read_model.h"
#include "load/tflite/tflite_file.h"

namespace amble::load {
namespace {

bool states_scaling(const LoadOptions& options) {
  return options.preprocessing || options.photo.mean || options.photo.std;
}

void note_scaling(const TfliteFile& file, const LoadOptions& options) {
  const PhotoOptions& known = file.photo.known;
  if (!known.mean || !known.std || states_scaling(options)) return;
  note("took {} from {}", infer::scaling_flags({.mean = *known.mean, .std = *known.std}),
       file.photo.basis);
}

// The tensors of the core that the tail hands on unchanged, under the names of its outputs. None
// if it computes anything.
std::vector<TensorSpec> passed_outputs(const OpenPlan& model) {
  std::map<std::string, std::string> sources;
  for (const std::string& name : model.tail.inputs) sources[name] = name;
  for (const graph::Node& node : model.tail.nodes) {
    if (!node.is("Identity") || !sources.contains(node.inputs[0])) return {};
    sources[node.outputs[0]] = sources.at(node.inputs[0]);
  }
  std::vector<TensorSpec> outputs;
  for (const std::string& name : model.tail.outputs) {
    if (!sources.contains(name)) return {};
    outputs.emplace_back(model.plan.tensor(sources.at(name))).name = name;
  }
  return outputs;
}

// The task of a model whose exporter has described it. Nothing where the graph is to decide.
std::optional<Task> exported_task(const formats::ExportMetadata& exported, const OpenPlan& model) {
  const plan::Plan& plan = model.plan;
  std::optional<Task> task = infer::stated_detection(model.tail);
  if (!task) {
    const std::vector<TensorSpec> outputs = passed_outputs(model);
    if (outputs.empty()) return std::nullopt;
    return infer::exported_head(exported, outputs, plan.input_size());
  }
  if (infer::shows_boxes(*task, model.tail, plan.tensors)) return std::nullopt;
  // The boxes are decoded inside the core, and exporters differ in their units.
  const std::optional<BoxUnits> units = infer::units_by_range(*task, model.tail, plan.tensors);
  task->box_units = units.value_or(BoxUnits::fraction);
  if (!units) {
    fail(ErrorCode::bad_task,
         "nothing in {} shows whether its boxes are fractions of the input or pixels; give this "
         R"(task with --task, with "box_units": "pixels" if they are pixels: {})",
         exported.origin, infer::on_one_line(*task));
  }
  note("inferred the task from the model's metadata and the range of its boxes: {}",
       infer::on_one_line(*task));
  return task;
}

OpenPlan without_trial(const TfliteFile& file, const LoadOptions& options) {
  OpenPlan model = with_tail_from(file, file.translation.graph);
  plan::Plan& plan = model.plan;
  if (std::optional<Preprocessing>& settings = plan.preprocessing) {
    const PhotoOptions& known = file.photo.known;
    settings->fit = known.fit.value_or(settings->fit);
    settings->mean = known.mean.value_or(settings->mean);
    settings->std = known.std.value_or(settings->std);
    if (!known.mean) plan.unexplained_input_range = file.photo.range;
  }
  if (!options.tail.empty()) {
    replace_tail(model, graph::join_tail(model.tail, options.tail, plan.input_size()));
  }
  if (!options.task) plan.task = file.translation.task;
  if (!options.task && !plan.task && file.exported) {
    plan.task = exported_task(*file.exported, model);
  }
  LoadOptions stated = options;
  if (stated.task && stated.task->head && !stated.anchors.empty()) {
    stated.task->head->anchors = stated.anchors;
  }
  return with_options(std::move(model), stated);
}

// For a core that only its device can run. No classifier is trained on photos with bars.
OpenPlan settled_without_trial(const TfliteFile& file, const LoadOptions& options) {
  OpenPlan model = without_trial(file, options);
  complete_task(model);
  plan::Plan& plan = model.plan;
  const bool states_fit = options.preprocessing || options.photo.fit;
  if (plan.preprocessing && plan.task && plan.task->kind == TaskKind::classify && !states_fit) {
    plan.preprocessing->fit = Fit::crop;
  }
  note_scaling(file, options);
  return model;
}

infer::Statement tflite_statement(const TfliteFile& file, const LoadOptions& options) {
  infer::Statement statement = statement_of(options);
  PhotoOptions& stated = statement.photo;
  const PhotoOptions& known = file.photo.known;
  stated = {stated.fit ? stated.fit : known.fit, stated.color ? stated.color : known.color,
            stated.mean ? stated.mean : known.mean, stated.std ? stated.std : known.std};
  statement.translation = file.translation;
  return statement;
}

OpenPlan plan_of_reading(const TfliteFile& file, const infer::Reading& reading,
                         const LoadOptions& options) {
  OpenPlan model = with_tail_from(file, reading.graph);
  plan::Plan& plan = model.plan;
  plan.task = reading.task;
  plan.preprocessing = reading.preprocessing;
  plan.postamble = options.postamble;
  if (options.preprocessing && plan.preprocessing) {
    plan.preprocessing->fill = options.preprocessing->fill;
  }
  return model;
}

void note_conclusions(const TfliteFile& file, const infer::Reading& reading,
                      const LoadOptions& options) {
  for (const std::string& words : reading.notes) note("{}", words);
  note_scaling(file, options);
}

}  // namespace

OpenPlan open_tflite_stages(const std::filesystem::path& path, const LoadOptions& options) {
  if (options.onnx.photos.count > 0) return settle_tflite(path, options);
  return without_trial(read_tflite(path, options, false), options);
}

FloatPlan open_tflite_plan(const std::filesystem::path& path, const LoadOptions& options) {
  const TfliteFile file = read_tflite(path, options, true);
  if (!file.has_layers) return {settled_without_trial(file, options)};
  const infer::Statement statement = tflite_statement(file, options);
  const bool states_all = file.translation.task && !options.task && statement.photo.mean;
  const bool lacks_photos = options.onnx.trial && options.onnx.photos.count == 0 && !states_all;
  const infer::Reading reading = lacks_photos
                                     ? read_before_trial(path, statement)
                                     : infer::read_model(path, statement, infer::Need::task);
  const bool awaits_trial = lacks_photos && infer::runs_on_photos(reading.graph);
  if (!awaits_trial) note_conclusions(file, reading, options);
  return {plan_of_reading(file, reading, options), awaits_trial};
}

OpenPlan settle_tflite(const std::filesystem::path& path, const LoadOptions& options) {
  const TfliteFile file = read_tflite(path, options, true);
  if (!file.has_layers) return settled_without_trial(file, options);
  const infer::Statement statement = tflite_statement(file, options);
  if (file.plan.preprocessing && !statement.photo.mean && !statement.photo.std &&
      options.onnx.trial && options.onnx.photos.count == 0) {
    fail(ErrorCode::invalid_argument,
         "'{}' does not show how its model scales pixels; give --calibrate some photos with "
         "objects for a trial, or give --mean and --std",
         path.string());
  }
  const infer::Reading reading = infer::read_model(path, statement, infer::Need::task);
  note_conclusions(file, reading, options);
  return plan_of_reading(file, reading, options);
}

}  // namespace amble::load

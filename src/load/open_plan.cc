#include "load/open_plan.h"

#include <algorithm>
#include <ranges>

#include "formats/amble/package_format.h"
#include "formats/model_files.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/edit.h"
#include "host/preprocess/pixel_units.h"
#include "infer/head/head_tail.h"
#include "infer/infer.h"
#include "infer/labels.h"
#include "load/plan_tail.h"
#include "load/read_model.h"
#include "load/tflite/tflite_plan.h"
#include "open/host_side.h"
#include "open/postamble_kernels.h"

namespace amble::load {
namespace {

using plan::Plan;
using plan::Stage;

namespace fs = std::filesystem;

// Gives a plan that describes only the device's outputs a float input for photos, so that it can
// keep the preprocessing that the user states.
void add_photo_input(Plan& plan, Shape shape) {
  const Size size = plan.frame_size;
  if (shape.empty()) shape = {1, 3, size.height, size.width};
  const bool channels_last = shape[1] > 4;
  plan.preprocessing = {.size = size, .channels_last = channels_last};
  if (shape[channels_last ? 3 : 1] == 1) plan.preprocessing->color = ColorOrder::grey;
  shape[0] = batch_of(plan);
  std::string name = "photo";
  while (std::ranges::count(plan.tensors, name, &TensorSpec::name) > 0) name += "_";
  plan.tensors.push_back({.name = name, .shape = shape});
  plan.inputs = plan.stages[0].inputs = {name};
}

// The settings that the options state, in either of their two forms.
PhotoOptions stated_settings(const LoadOptions& options) {
  PhotoOptions stated = options.photo;
  if (const std::optional<Preprocessing>& whole = options.preprocessing) {
    stated = {stated.fit.value_or(whole->fit), stated.color.value_or(whole->color),
              stated.mean.value_or(whole->mean), stated.std.value_or(whole->std)};
  }
  return stated;
}

void apply_preprocessing(OpenPlan& model, const LoadOptions& options) {
  Plan& plan = model.plan;
  const PhotoOptions stated = stated_settings(options);
  if (!stated.fit && !stated.color && !stated.mean && !stated.std) return;
  if (plan.inputs.empty() && plan.frame_size != Size{}) add_photo_input(plan, model.source_input);
  if (!plan.preprocessing) {
    fail(ErrorCode::invalid_argument,
         "model '{}' has no input for a photo of a known size, so it cannot take --fit, --color, "
         "--mean or --std; leave them out or, for a tail, give --input-size",
         plan.name);
  }
  Preprocessing& settings = *plan.preprocessing;
  if (options.preprocessing) settings.fill = options.preprocessing->fill;
  settings.fit = stated.fit.value_or(settings.fit);
  if (settings.color != ColorOrder::grey && stated.color == ColorOrder::grey) {
    fail(ErrorCode::invalid_argument, "model '{}' reads three colours; give rgb or bgr", plan.name);
  }
  if (settings.color != ColorOrder::grey) settings.color = stated.color.value_or(settings.color);
  if (!stated.mean && !stated.std) return;
  const Preprocessing before = settings;
  settings.mean = stated.mean.value_or(settings.mean);
  settings.std = stated.std.value_or(settings.std);
  if (settings != before) host::require_pixel_units(settings.mean, settings.std);
  plan.unexplained_input_range.reset();
}

// Turns a head that the task states into a part of the tail, and the task into an ordinary one.
void decode_stated_head(OpenPlan& model) {
  Plan& plan = model.plan;
  std::vector<TensorSpec> outputs;
  outputs.reserve(model.tail.outputs.size());
  for (const host::NamedShape& output : fuse::shapes_of(model.tail, model.tail.outputs)) {
    outputs.push_back({.name = output.name, .shape = output.shape});
  }
  infer::HeadTail head = infer::make_head_tail(*plan.task, outputs, plan.input_size());
  if (plan.input_size() == Size{}) plan.frame_size = head.input_size;
  replace_tail(model, graph::join_graphs(model.tail, head.tail));
  plan.task = std::move(head.task);
}

void apply_task(OpenPlan& model, Task task) {
  const std::optional<Task>& stored = model.plan.task;
  // Names of classes hold for as long as the same columns are the scores.
  const bool inherits = task.labels.empty() && stored && stored->scores == task.scores;
  if (inherits) task.labels = stored->labels;
  model.has_stored_labels &= inherits;
  model.plan.task = std::move(task);
}

}  // namespace

OpenPlan open_stages(const fs::path& path, const LoadOptions& options) {
  if (formats::is_tflite_path(path) && options.tensors.empty()) {
    return open_tflite_stages(path, options);
  }
  return with_options(read_model(path, options), options);
}

OpenPlan with_options(OpenPlan model, const LoadOptions& options) {
  Plan& plan = model.plan;
  if (options.task) apply_task(model, *options.task);
  if (plan.task && plan.task->head) decode_stated_head(model);
  model.given_labels = options.labels;
  if (options.task || !options.tail.empty()) plan.row_program.clear();
  if (options.postamble) plan.postamble = options.postamble;
  apply_preprocessing(model, options);
  return model;
}

void refuse_unused_tensors(const fs::path& path, const LoadOptions& options) {
  if (options.tensors.empty() || formats::lacks_tensors(path)) return;
  fail(ErrorCode::invalid_argument,
       "'{}' describes its own buffers, and only a decoder can take others; leave out --tensors",
       path.string());
}

void complete_task(OpenPlan& model) {
  std::optional<Task>& task = model.plan.task;
  if (!task) task = infer::infer_task(model.tail, model.plan.tensors);
  if (model.has_stored_labels && !model.given_labels) return;
  infer::settle_labels(*task, model.tail, model.given_labels);
}

OpenPlan open_plan(const fs::path& path, const LoadOptions& options) {
  OpenPlan model = open_stages(path, options);
  complete_task(model);
  return model;
}

std::string package_bytes(OpenPlan model) {
  Plan& plan = model.plan;
  if (!plan.task) {
    try {
      plan.task = infer::infer_task(model.tail, plan.tensors);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_task) throw;
      warn("the package gets no task and no row program, as {}", error.what());
      return formats::package_bytes(plan);
    }
  }
  complete_task(model);
  plan.row_program = fuse::stored_row_program(model.tail, *plan.task).value_or("");
  if (plan.row_program.empty() && !plan.postamble) {
    warn(
        "part of the tail needs ONNX Runtime, so amble::host alone cannot decode this package; "
        "'amble inspect' names the node");
  }
  return formats::package_bytes(plan);
}

Decoder plan_decoder(const OpenPlan& model, std::vector<TensorSpec> tensors, Engine engine) {
  const Plan& plan = model.plan;
  // An engine that the caller names comes before a stored choice.
  if (engine == Engine::automatic && open::names_kernel(plan)) {
    return open::host_decoder(plan, std::move(tensors));
  }
  if (engine == Engine::automatic && plan.postamble) engine = Engine::onnxruntime;
  return open::adapted(fuse::make_decoder(model.tail, std::move(tensors), *plan.task,
                                          plan.input_size(), engine, plan.gate_hints),
                       plan);
}

void require_decodable(const Plan& plan) {
  for (const Stage& stage : std::views::reverse(plan.stages)) {
    if (stage.kind != plan::StageKind::device) continue;
    const formats::Processor* processor = formats::processor_of(stage);
    if (processor == nullptr || processor->is_accelerator) break;
    fail(ErrorCode::unsupported,
         "stage '{}', which follows the accelerator, is {} code that Amble cannot run here; run "
         "the model on a device of your own that serves it",
         stage.name, processor->name);
  }
  const auto last = plan.stages.rbegin() + (plan.tail() != nullptr ? 1 : 0);
  if (last == plan.stages.rend() || last->kind != plan::StageKind::transform) return;
  fail(ErrorCode::unsupported,
       "the stages up to '{}' cannot be folded into layouts of the device's buffers; run the model "
       "with load_model",
       last->name);
}

}  // namespace amble::load

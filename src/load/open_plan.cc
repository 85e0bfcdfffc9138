#include "load/open_plan.h"

#include <algorithm>
#include <ranges>

#include "formats/amble/package_format.h"
#include "formats/model_files.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/edit.h"
#include "infer/head/head_tail.h"
#include "infer/infer.h"
#include "infer/infer_detection.h"
#include "infer/labels.h"
#include "infer/nms/peel_nms.h"
#include "load/float_plan.h"
#include "load/plan_tail.h"
#include "load/read_model.h"
#include "load/recorded_call.h"
#include "load/tflite/tflite_plan.h"
#include "open/host_side.h"
#include "open/postamble_kernels.h"

namespace amble::load {
namespace {

using plan::Plan;
using plan::Stage;

namespace fs = std::filesystem;

void apply_preprocessing(OpenPlan& model, const LoadOptions& options) {
  Plan& plan = model.plan;
  const PhotoOptions stated = statement_of(options).photo;
  if (!stated.fit && !stated.color && !stated.mean && !stated.std) return;
  if (!plan.preprocessing) {
    fail(ErrorCode::invalid_argument,
         "model '{}' has no input for a photo of a known size, so it cannot take --fit, --color, "
         "--mean or --std; leave them out or, for a tail, give --input-size",
         plan.name);
  }
  Preprocessing& settings = *plan.preprocessing;
  if (options.preprocessing) settings.fill = options.preprocessing->fill;
  infer::apply_stated(stated, settings);
  if (stated.mean || stated.std) plan.unexplained_input_range.reset();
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

// An NMS says nothing of which axis comes first, of the units, or of what further columns hold.
// There are no photos for a trial here, so the graph must show those.
Task task_of_peeled_nms(const infer::PeeledNms& peeled, const Plan& plan) {
  const bool has_unknown_columns =
      !peeled.task.keypoints.empty() && !peeled.graph.metadata.contains("kpt_shape");
  const std::optional<Task> task =
      infer::overruled_by_graph(peeled.task, peeled.graph, plan.tensors);
  if (!task || has_unknown_columns || !infer::shows_boxes(*task, peeled.graph, plan.tensors)) {
    fail(ErrorCode::bad_task,
         "the tail ends in an NMS, but does not show the form of its {}; check this task against "
         "the model, and give it with --task: {}",
         has_unknown_columns ? "further columns" : "boxes",
         infer::on_one_line(task.value_or(peeled.task)));
  }
  note("inferred the task from the graph's NMS: {}", infer::on_one_line(*task));
  return *task;
}

// Moves an NMS at the end of the tail into the task, so that the rest of the tail can be fused.
void peel_tail(OpenPlan& model) {
  Plan& plan = model.plan;
  // A Postamble runs the graph as it is written, or a kernel that gives its outputs.
  if (plan.postamble || (plan.task && plan.task->kind != TaskKind::detect)) return;
  const bool reads_results = plan.task && !plan.task->graph_nms;
  const std::optional<infer::PeeledNms> peeled =
      reads_results ? infer::peel_nms_as_stated(model.tail, plan.input_size(), *plan.task)
                    : infer::peel_nms(model.tail, plan.input_size());
  if (!peeled) return;
  if (reads_results) plan.task = peeled->task;
  if (!plan.task) plan.task = task_of_peeled_nms(*peeled, plan);
  replace_tail(model, peeled->graph);
}

void find_task(OpenPlan& model) {
  peel_tail(model);
  if (!model.plan.task) model.plan.task = infer::infer_task(model.tail, model.plan.tensors);
}

void add_labels_to_task(OpenPlan& model) {
  if (model.has_stored_labels && !model.given_labels) return;
  infer::settle_labels(*model.plan.task, model.tail, model.given_labels);
}

}  // namespace

OpenPlan open_stages(const fs::path& path, const LoadOptions& options) {
  if (formats::is_tflite_path(path) && options.tensors.empty()) {
    return open_tflite_stages(path, options);
  }
  OpenPlan model = read_model(path, options);
  if (options.tensors.empty()) require_seamless_tiles(model.plan, options.sample);
  return with_options(std::move(model), options);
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
  find_task(model);
  add_labels_to_task(model);
}

OpenPlan open_plan(const fs::path& path, const LoadOptions& options) {
  OpenPlan model = open_stages(path, options);
  complete_task(model);
  return model;
}

std::string package_bytes(OpenPlan model) {
  Plan& plan = model.plan;
  try {
    find_task(model);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_task) throw;
    warn("the package gets no task and no row program, as {}", error.what());
    return formats::package_bytes(plan);
  }
  add_labels_to_task(model);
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

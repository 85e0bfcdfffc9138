#include "load/open_plan.h"

#include <algorithm>
#include <ranges>

#include "fuse/fuse.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "load/activations.h"
#include "load/plan_tail.h"
#include "load/preamble_stage.h"
#include "load/source_tail.h"
#include "load/tail_binding.h"
#include "package/axelera.h"
#include "package/fold.h"
#include "package/host_side.h"
#include "package/model_files.h"
#include "package/postamble_kernels.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

// The task that is stored for a model's own outputs is of no use once a tail has replaced them.
bool still_fits(const Task& task, const Graph& tail) {
  const std::string& selector = task.scores;
  return task.kind != TaskKind::raw && std::ranges::any_of(tail.outputs, [&](const auto& name) {
           return selector == name || selector.starts_with(name + "[");
         });
}

void join_user_tail(OpenPlan& model, const fs::path& path) {
  const std::vector<std::string> feeds = model.tail.inputs;
  const Graph joined = join_tail(model.tail, path, model.plan.input_size());
  remove_tail(model.plan);
  model.plan.outputs = feeds;
  model.tail = set_tail(model.plan, joined, feeds);
}

void set_source_tail(OpenPlan& model, const Graph& source, const LoadOptions& options,
                     bool channels_last) {
  Plan& plan = model.plan;
  if (plan.input_size() == Size{}) plan.frame_size = image_size(source);
  const BoundTail bound = derive_tail(plan, source, options, channels_last);
  plan.outputs = bound.feeds;
  model.tail = set_tail(plan, bound.graph, bound.feeds);
}

// Sizes that a graph leaves open can only come from the outputs that feed it, by name or in order.
Graph read_tail(const fs::path& path, const Plan& plan, bool channels_last) {
  try {
    return read_graph(path, {.input_size = plan.input_size()});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_model) throw;
    const Graph head = outputs_graph(plan, channels_last);
    return read_graph(path, {.input_size = plan.input_size(), .head = &head});
  }
}

// A Sigmoid of a probability is at least 0.5, so every row would pass.
void warn_of_second_sigmoid(const Plan& plan, const Graph& tail) {
  std::vector<std::string> probable = tail.inputs;
  std::erase_if(probable, [&](const std::string& name) {
    return content_of(plan.tensor(name), {}) != Content::probabilities;
  });
  if (probable.empty()) return;
  const std::set<std::string> activated = movable_sigmoids(tail).inputs;
  std::erase_if(probable, [&](const std::string& name) { return !activated.contains(name); });
  if (probable.empty()) return;
  warn(
      "the tail applies a Sigmoid to '{}', whose range suggests that the device already has; take "
      "it out of the tail, or use --source",
      probable[0]);
}

OpenPlan open_build(const ModelFiles& files, const LoadOptions& options) {
  OpenPlan model{read_plan(files)};
  Plan& plan = model.plan;
  const bool channels_last = files.format == ModelFormat::mpk;
  if (channels_last) model.unfolded = plan;
  fold_transforms(plan);
  if (files.format == ModelFormat::axelera) set_preamble(plan, files.files.label());
  if (!plan.preprocessing) plan.frame_size = options.input_size;
  if (!options.task) plan.task = task_beside(files);

  const auto set_bound_tail = [&](Graph graph, Ports ports) {
    graph = for_one_sample(std::move(graph), batch_of(plan));
    model.tail = set_tail(plan, graph, bind_tail(plan, graph, options.bind, ports));
  };
  const auto postamble = plan.files.extract(postamble_file);
  bool tail_is_pending = !options.tail.empty();
  if (!options.source.empty()) {
    set_source_tail(model, read_source(options.source, plan), options, channels_last);
  } else if (postamble) {
    set_bound_tail(parse_graph(postamble.mapped(), "the postamble of " + files.files.label(),
                               {.input_size = plan.input_size()}),
                   Ports::anonymous);
  } else if (tail_is_pending) {
    set_bound_tail(read_tail(options.tail, plan, channels_last),
                   channels_last ? Ports::channels_last : Ports::named);
    warn_of_second_sigmoid(plan, model.tail);
    tail_is_pending = false;
  } else {
    model.tail = set_tail(plan, {}, {});
  }
  if (tail_is_pending) join_user_tail(model, options.tail);
  return model;
}

OpenPlan open_package(const ModelFiles& files, const LoadOptions& options) {
  if (!options.source.empty() || !options.bind.empty()) {
    fail(ErrorCode::invalid_argument,
         "{} is a package, whose tail is already bound; leave out --source and --bind",
         files.files.label());
  }
  OpenPlan model{read_plan(files)};
  Plan& plan = model.plan;
  if (plan.input_size() == Size{}) plan.frame_size = options.input_size;
  model.tail = stored_tail(plan, files.files.label());
  if (!options.tail.empty()) {
    join_user_tail(model, options.tail);
    if (plan.task && !still_fits(*plan.task, model.tail)) plan.task.reset();
  }
  return model;
}

// An ONNX file, fed by tensors that the caller describes.
OpenPlan open_graph(const fs::path& path, const LoadOptions& options) {
  OpenPlan model{
      {.name = path.stem(), .tensors = options.tensors, .frame_size = options.input_size}};
  Plan& plan = model.plan;
  Stage& device = plan.stages.emplace_back(Stage{.name = "device"});
  for (TensorSpec& tensor : plan.tensors) {
    if (tensor.name.empty()) tensor.name = text("output_{}", device.outputs.size());
    device.outputs.push_back(tensor.name);
  }
  plan.outputs = device.outputs;
  check_plan(plan, "the tensor descriptions");
  const Graph graph = plan.tensors.empty() ? read_graph(path) : read_tail(path, plan, false);
  if (plan.tensors.empty()) {
    fail(ErrorCode::invalid_argument,
         "'{}' is an ONNX graph, which does not describe a device's buffers; run 'amble compile' "
         "on it first, or describe them with --tensors",
         path.string());
  }
  if (is_whole_model(graph, plan.tensors)) {
    set_source_tail(model, graph, options, false);
  } else {
    plan.outputs = bind_tail(plan, graph, options.bind, Ports::unordered);
    model.tail = set_tail(plan, graph, std::vector(plan.outputs));
  }
  if (!options.tail.empty()) join_user_tail(model, options.tail);
  return model;
}

OpenPlan open_any(const fs::path& path, const LoadOptions& options) {
  if (is_graph_path(path)) return open_graph(path, options);
  const ModelFiles files = find_model(path);
  return files.format == ModelFormat::amble ? open_package(files, options)
                                            : open_build(files, options);
}

}  // namespace

OpenPlan open_stages(const fs::path& path, const LoadOptions& options) {
  OpenPlan model = open_any(path, options);
  Plan& plan = model.plan;
  if (options.task) {
    Task task = *options.task;
    // Names of classes hold for as long as the same columns are the scores.
    if (task.labels.empty() && plan.task && plan.task->scores == task.scores) {
      task.labels = plan.task->labels;
    }
    plan.task = task;
  }
  if (options.task || !options.tail.empty()) plan.row_program.clear();
  if (options.postamble) plan.postamble = options.postamble;
  if (options.preprocessing && plan.preprocessing) {
    plan.preprocessing->fit = options.preprocessing->fit;
    plan.preprocessing->mean = options.preprocessing->mean;
    plan.preprocessing->std = options.preprocessing->std;
    plan.preprocessing->fill = options.preprocessing->fill;
    if (plan.preprocessing->color != ColorOrder::grey) {
      plan.preprocessing->color = options.preprocessing->color;
    }
  }
  return model;
}

void refuse_unused_tensors(const fs::path& path, const LoadOptions& options) {
  if (options.tensors.empty() || is_graph_path(path)) return;
  fail(ErrorCode::invalid_argument,
       "'{}' describes its own buffers, and only a decoder can take others; leave out --tensors",
       path.string());
}

void complete_task(OpenPlan& model) {
  std::optional<Task>& task = model.plan.task;
  if (!task) task = infer_task(model.tail, model.plan.tensors);
  if (!task->labels.empty()) return;
  task->labels = metadata_labels(model.tail);
  for (std::string& label : task->labels) label = as_utf8(label);
}

OpenPlan open_plan(const fs::path& path, const LoadOptions& options) {
  OpenPlan model = open_stages(path, options);
  complete_task(model);
  return model;
}

Decoder plan_decoder(const OpenPlan& model, std::vector<TensorSpec> tensors, Engine engine) {
  const Plan& plan = model.plan;
  // An engine that the caller names comes before a stored choice.
  if (engine == Engine::automatic && names_kernel(plan)) {
    return kernel_decoder(plan, std::move(tensors), plan.input_size());
  }
  if (engine == Engine::automatic && plan.postamble) engine = Engine::onnxruntime;
  return make_decoder(model.tail, std::move(tensors), *plan.task, plan.input_size(), engine,
                      plan.gate_hints);
}

void require_decodable(const Plan& plan) {
  for (const Stage& stage : std::views::reverse(plan.stages)) {
    if (stage.kind != StageKind::device) continue;
    if (stage.format != "sima-a65" && stage.format != "sima-ev74") break;
    fail(ErrorCode::unsupported,
         "stage '{}', which follows the MLA, is {} code that Amble cannot run here; run the model "
         "on a device of your own that serves it",
         stage.name, stage.format == "sima-a65" ? "A65" : "EV74");
  }
  const auto last = plan.stages.rbegin() + (plan.tail() != nullptr ? 1 : 0);
  if (last == plan.stages.rend() || last->kind != StageKind::transform) return;
  fail(ErrorCode::unsupported,
       "the stages up to '{}' cannot be folded into layouts of the device's buffers; run the model "
       "with load_model, or each plugin with mpk::run",
       last->name);
}

Decoder load_decoder(const fs::path& model, const LoadOptions& options) {
  OpenPlan opened = open_stages(model, options);
  const bool as_described = options.tensors.empty() || is_graph_path(model);
  if (as_described) require_decodable(opened.plan);
  complete_task(opened);
  return plan_decoder(opened, as_described ? opened.plan.decoder_tensors() : options.tensors,
                      options.engine);
}

Preprocessor load_preprocessor(const fs::path& model, const LoadOptions& options) {
  return host_preprocessor(open_stages(model, options).plan);
}

}  // namespace amble

#include "load/read_model.h"

#include <algorithm>

#include "base/element.h"
#include "formats/export_metadata.h"
#include "formats/model_files.h"
#include "formats/pixel_scaling.h"
#include "graph/onnx_io.h"
#include "host/binding/binder.h"
#include "infer/first_layer.h"
#include "infer/head/exported_head.h"
#include "infer/source_graph.h"
#include "load/plan_tail.h"
#include "load/preamble_stage.h"
#include "load/source_tail.h"
#include "load/tail_binding.h"
#include "plan/fold.h"
#include "plan/program_file.h"

namespace amble::load {
namespace {

using formats::ModelFiles;
using graph::Graph;
using host::AxisOrder;
using plan::Plan;

namespace fs = std::filesystem;

// Puts the user's graph behind the tail that the model has.
void join_user_tail(OpenPlan& model, const fs::path& path) {
  replace_tail(model, graph::join_tail(model.tail, path, model.plan.input_size()));
}

// Gives a plan that describes only the device's outputs a float input for photos, if their size is
// known. `shape` is that of the source model's input, or empty. Nothing says how to scale pixels.
void add_photo_input(Plan& plan, Shape shape) {
  const Size size = plan.frame_size;
  if (!plan.inputs.empty() || plan.stages.empty() || size == Size{}) return;
  if (shape.size() != 4) shape = {1, 3, size.height, size.width};
  const bool channels_last = shape[1] > 4;
  plan.preprocessing = {.size = size, .channels_last = channels_last};
  plan.unexplained_input_range = formats::any_range;
  if (shape[channels_last ? 3 : 1] == 1) plan.preprocessing->color = ColorOrder::grey;
  shape[0] = batch_of(plan);
  std::string name = "photo";
  while (std::ranges::count(plan.tensors, name, &TensorSpec::name) > 0) name += "_";
  plan.tensors.push_back({.name = name, .shape = shape});
  plan.inputs = plan.stages[0].inputs = {name};
}

// Ultralytics' models all take pixels divided by 255, as Preprocessing does by default.
void take_exporters_pixels(OpenPlan& model) {
  Plan& plan = model.plan;
  const auto states = [&](const char* key, const char* value) {
    const auto found = model.tail.metadata.find(key);
    return found != model.tail.metadata.end() && found->second == value;
  };
  if (!plan.preprocessing || plan.unexplained_input_range != formats::any_range) return;
  if (!states("author", "Ultralytics")) return;
  plan.unexplained_input_range.reset();
  if (states("task", "classify")) plan.preprocessing->fit = Fit::crop;
}

// No build states its colour order, but the weights of its source model show it.
void take_color_order(Plan& plan, const Graph& source, const LoadOptions& options) {
  const std::optional<Preprocessing> photo = infer::default_preprocessing(source);
  if (!plan.preprocessing || !photo || options.preprocessing || options.photo.color) return;
  const std::optional<infer::FirstLayer> layer = infer::measure_first_layer(source, *photo);
  if (!layer || !layer->reads_blue_first() || plan.preprocessing->color == ColorOrder::grey) return;
  plan.preprocessing->color = ColorOrder::bgr;
  note("took --color bgr, as the source's first layer gives least weight to its first channel");
}

void set_source_tail(OpenPlan& model, const Graph& source, const LoadOptions& options,
                     AxisOrder axes) {
  Plan& plan = model.plan;
  if (plan.input_size() == Size{}) plan.frame_size = image_size(source);
  add_photo_input(plan, model.source_input);
  take_color_order(plan, source, options);
  const BoundTail bound = derive_tail(plan, source, options, axes == AxisOrder::channels_last);
  plan.outputs = bound.feeds;
  model.tail = set_tail(plan, bound.graph, bound.feeds);
}

// Sizes that a graph leaves open can only come from the outputs that feed it, by name or in order.
Graph read_tail(const fs::path& path, const Plan& plan, std::optional<AxisOrder> axes) {
  try {
    return graph::read_graph(path, {.input_size = plan.input_size()});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_model) throw;
    const Graph head = outputs_graph(plan, axes == AxisOrder::channels_last);
    return graph::read_graph(path, {.input_size = plan.input_size(), .head = &head});
  }
}

// A `raw` task asks for the graph's outputs just as the graph is written.
bool wants_raw_outputs(const Plan& plan, const LoadOptions& options) {
  const std::optional<Task>& task = options.task ? options.task : plan.task;
  return task && task->kind == TaskKind::raw;
}

// A build names neither its outputs nor its postamble's inputs. The vendor's runtime feeds equal
// shapes in order, so that order is the one that the build was made for.
void set_own_tail(OpenPlan& model, const std::string& postamble, const ModelFiles& files,
                  const LoadOptions& options) {
  Plan& plan = model.plan;
  const Graph tail =
      for_one_sample(graph::parse_graph(postamble, "the postamble of " + files.files.label(),
                                        {.input_size = plan.input_size()}),
                     batch_of(plan));
  const host::Clues clues = {.chosen = options.bind,
                             .names = false,
                             .order = true,
                             .reshapes = true,
                             .axes = files.vendor->output_axes};
  model.tail = set_tail(plan, tail, bind_tail(plan, tail, clues));
}

void set_user_tail(OpenPlan& model, const LoadOptions& options, std::optional<AxisOrder> axes) {
  Plan& plan = model.plan;
  Graph tail = for_one_sample(read_tail(options.tail, plan, axes), batch_of(plan));
  const std::vector<std::string> feeds =
      bind_tail(plan, tail, {.chosen = options.bind, .reshapes = axes.has_value(), .axes = axes});
  if (!wants_raw_outputs(plan, options)) drop_applied_sigmoids(tail, plan, feeds);
  model.tail = set_tail(plan, tail, feeds);
}

// Takes what an exporter's metadata file says, where nothing else has said it.
void apply_export_metadata(OpenPlan& model, const formats::FileSet& files, const std::string& name,
                           const LoadOptions& options) {
  const std::optional<formats::ExportMetadata> stated =
      formats::export_metadata_beside(files, name);
  if (!stated) return;
  Plan& plan = model.plan;
  if (plan.input_size() == Size{}) plan.frame_size = stated->input_size;
  model.tail.metadata.merge(stated->graph_metadata());
  if (options.task || plan.task || !model.tail.nodes.empty()) return;
  std::vector<TensorSpec> outputs = plan.tensors_named(model.tail.inputs);
  for (TensorSpec& output : outputs) {
    output = {output.name, output.type, sample_shape(plan, output), output.quantization};
  }
  plan.task = infer::exported_head(*stated, outputs, plan.input_size());
}

OpenPlan read_build(const ModelFiles& files, const LoadOptions& options) {
  OpenPlan model{formats::read_plan(files)};
  Plan& plan = model.plan;
  if (std::ranges::count(plan.stages, plan::StageKind::transform, &plan::Stage::kind) > 0) {
    model.unfolded = plan;
  }
  plan::fold_transforms(plan);
  if (files.vendor->has_preamble) set_preamble(plan, files.files.label());
  if (!plan.preprocessing) plan.frame_size = options.input_size;
  if (!options.task) plan.task = formats::task_beside(files);

  const AxisOrder axes = files.vendor->output_axes;
  const auto postamble = plan.files.extract(formats::postamble_file);
  if (!options.source.empty()) {
    set_source_tail(model, read_source(options.source, plan), options, axes);
  } else if (postamble) {
    set_own_tail(model, postamble.mapped(), files, options);
  } else if (!options.tail.empty()) {
    set_user_tail(model, options, axes);
  } else {
    model.tail = set_tail(plan, {}, {});
  }
  const bool had_tail = !options.source.empty() || postamble;
  if (had_tail && !options.tail.empty()) join_user_tail(model, options.tail);
  apply_export_metadata(model, files.files, files.manifest, options);
  return model;
}

OpenPlan read_package(const ModelFiles& files, const LoadOptions& options) {
  if (!options.source.empty() || !options.bind.empty()) {
    fail(ErrorCode::invalid_argument,
         "{} is a package, whose tail is already bound; leave out --source and --bind",
         files.files.label());
  }
  OpenPlan model{formats::read_plan(files)};
  Plan& plan = model.plan;
  if (plan.input_size() == Size{}) plan.frame_size = options.input_size;
  model.tail = stored_tail(plan, files.files.label());
  if (!options.tail.empty()) {
    join_user_tail(model, options.tail);
    if (plan.task && !still_fits(*plan.task, model.tail)) plan.task.reset();
  }
  model.has_stored_labels = plan.task && !plan.task->labels.empty();
  return model;
}

// One device stage, of which only the outputs are known.
Plan plan_of_tensors(const fs::path& path, const LoadOptions& options) {
  Plan plan{.name = path.stem(), .tensors = options.tensors, .frame_size = options.input_size};
  plan::Stage& device = plan.stages.emplace_back(plan::Stage{.name = "device"});
  for (TensorSpec& tensor : plan.tensors) {
    if (tensor.name.empty()) tensor.name = text("output_{}", device.outputs.size());
    device.outputs.push_back(tensor.name);
  }
  plan.outputs = device.outputs;
  plan::check_plan(plan, "the tensor descriptions");
  return plan;
}

// A user's tail may read plain codes, if its own outputs are all that is asked for.
void require_scales(const OpenPlan& model, const LoadOptions& options) {
  if (model.source_input.empty() && wants_raw_outputs(model.plan, options)) return;
  for (const std::string& name : model.tail.inputs) {
    if (is_floating(model.tail.types.at(name).type)) host::require_scale(model.plan.tensor(name));
  }
}

// A vendor's compiled model, which Amble only carries. The caller describes its outputs.
OpenPlan read_compiled_file(const fs::path& path, const LoadOptions& options) {
  OpenPlan model{plan_of_tensors(path, options)};
  plan::attach_program(model.plan, path);
  if (!options.source.empty()) {
    const Graph source = read_source(options.source, model.plan);
    model.source_input = source.types.at(source.inputs.at(0)).shape;
    set_source_tail(model, source, options, AxisOrder::logical);
    if (!options.tail.empty()) join_user_tail(model, options.tail);
  } else if (!options.tail.empty()) {
    set_user_tail(model, options, std::nullopt);
  } else {
    model.tail = set_tail(model.plan, {}, {});
  }
  apply_export_metadata(model, formats::FileSet::folder(path.parent_path()), path.filename(),
                        options);
  require_scales(model, options);
  return model;
}

// An ONNX file, fed by tensors that the caller describes.
OpenPlan read_graph_file(const fs::path& path, const LoadOptions& options) {
  OpenPlan model{plan_of_tensors(path, options)};
  Plan& plan = model.plan;
  if (plan.tensors.empty()) {
    graph::read_graph(path);  // A fault in the file itself is the first thing to report.
    fail(ErrorCode::invalid_argument,
         "'{}' is an ONNX graph, which does not describe a device's buffers; run 'amble compile' "
         "on it first, or describe them with --tensors",
         path.string());
  }
  Graph graph = read_tail(path, plan, AxisOrder::logical);
  if (is_whole_model(graph, plan.tensors)) {
    model.source_input = graph.types.at(graph.inputs[0]).shape;
    set_source_tail(model, graph, options, AxisOrder::logical);
  } else {
    plan.outputs = bind_tail(plan, graph, {.chosen = options.bind});
    if (!wants_raw_outputs(plan, options)) drop_applied_sigmoids(graph, plan, plan.outputs);
    model.tail = set_tail(plan, graph, std::vector(plan.outputs));
  }
  require_scales(model, options);
  if (!options.tail.empty()) join_user_tail(model, options.tail);
  return model;
}

OpenPlan read_by_kind(const fs::path& path, const LoadOptions& options) {
  if (formats::is_graph_path(path)) return read_graph_file(path, options);
  if (!options.tensors.empty() && formats::lacks_tensors(path)) {
    return read_compiled_file(path, options);
  }
  const ModelFiles files = formats::find_model(path);
  return files.vendor == nullptr ? read_package(files, options) : read_build(files, options);
}

}  // namespace

bool still_fits(const Task& task, const Graph& tail) {
  const std::string& selector = task.scores;
  return task.kind != TaskKind::raw && std::ranges::any_of(tail.outputs, [&](const auto& name) {
           return selector == name || selector.starts_with(name + "[");
         });
}

void replace_tail(OpenPlan& model, const Graph& tail) {
  const std::vector<std::string> feeds = model.tail.inputs;
  remove_tail(model.plan);
  model.plan.outputs = feeds;
  model.tail = set_tail(model.plan, tail, feeds);
}

OpenPlan read_model(const fs::path& path, const LoadOptions& options) {
  OpenPlan model = read_by_kind(path, options);
  add_photo_input(model.plan, model.source_input);
  take_exporters_pixels(model);
  return model;
}

}  // namespace amble::load

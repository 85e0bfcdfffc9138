#include "load/tflite/tflite_file.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "formats/labels.h"
#include "formats/task_json.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "infer/source_graph.h"
#include "load/plan_tail.h"
#include "load/read_model.h"
#include "load/tflite/reader.h"
#include "plan/spec_json.h"

namespace amble::load {
namespace {

constexpr const char* tflite_core = "core.tflite";

plan::Plan plan_of_core(const std::filesystem::path& path, const formats::FileSet& files,
                        const json::Json& description) {
  plan::Plan plan{.name = path.stem()};
  const auto add_tensors = [&](const json::Json& list) {
    std::vector<std::string> names;
    for (const json::Json& spec : list.items()) {
      names.push_back(plan.tensors.emplace_back(plan::spec_from_json(spec)).name);
    }
    return names;
  };
  plan.inputs = add_tensors(description["inputs"]);
  plan.outputs = add_tensors(description["outputs"]);
  if (files.contains(tflite_core)) {
    plan.files[tflite_core] = files.read(tflite_core);
    plan.stages.push_back(
        {"core", plan::StageKind::device, plan.inputs, plan.outputs, tflite_core, "tflite"});
  } else {
    plan.outputs = plan.inputs;
  }
  plan::check_plan(plan, files.label());
  for (TensorSpec& tensor : plan.tensors) tensor = checked(std::move(tensor));
  plan.outputs.clear();
  return plan;
}

// The user did not ask for these names, so a file whose labels cannot be read still runs.
void add_labels(const formats::FileSet& files, const std::string& name, graph::Graph& graph) {
  try {
    const std::vector<std::string> names =
        formats::parse_labels(files.read("labels"), name, files.label(name)).names;
    graph.metadata["names"] = json::Json(names).dump();
  } catch (const Error& error) {
    warn("classes go by their numbers unless --labels names them, as {}", error.what());
  }
}

void add_metadata(const std::filesystem::path& path, const formats::FileSet& files,
                  const json::Json& description, TfliteFile& file) {
  graph::Graph& graph = file.translation.graph;
  file.exported = formats::export_metadata_beside(files, tflite_core);
  if (file.exported) file.exported->origin = files.label();
  if (const json::Json* name = description.find("label_file")) {
    add_labels(files, name->string(), graph);
  } else if (!file.exported && description.find("task") == nullptr &&
             description.find("mean") == nullptr) {
    // A file that describes itself may share a folder with another model's export.
    file.exported = formats::export_metadata_beside(formats::FileSet::folder(path.parent_path()),
                                                    path.filename());
  }
  if (file.exported) graph.metadata = file.exported->graph_metadata();
  if (const json::Json* task = description.find("task")) {
    file.translation.task = formats::task_from_json(*task);
    file.translation.basis = description["task_basis"].string();
  }
}

// The translation of a core relies on the shapes in the file, which LiteRT works out anew. So one
// that does not hold together rules out only the trial.
std::optional<graph::Graph> translated_graph(const std::filesystem::path& path,
                                             const formats::FileSet& files, bool has_layers) {
  try {
    return graph::parse_graph(files.read("graph.onnx"), path.string());
  } catch (const Error&) {
    if (!has_layers) throw;
    return std::nullopt;
  }
}

TfliteFile read_with(const std::filesystem::path& path, ReaderOptions options) {
  const formats::FileSet files = run_tflite_reader(path, options);
  const json::Json description = files.read_json("description.json");
  const bool has_layers = description["has_layers"].boolean();
  plan::Plan plan = plan_of_core(path, files, description);
  std::optional<graph::Graph> graph = translated_graph(path, files, has_layers);
  if (!graph) return read_with(path, {.as_written = options.as_written});
  TfliteFile file{std::move(plan), {std::move(*graph)}, has_layers};
  for (const std::string& words : description["warnings"].strings()) {
    warn("{}: {}", files.label(), printable(words));
  }
  add_metadata(path, files, description, file);
  file.plan.preprocessing = infer::default_preprocessing(file.translation.graph);
  if (file.plan.preprocessing) {
    file.photo = photo_evidence(description, *file.plan.preprocessing, file.exported.has_value());
    file.translation.likely_scaling = file.photo.likely;
  }
  return file;
}

}  // namespace

TfliteFile read_tflite(const std::filesystem::path& path, const LoadOptions& options,
                       bool wants_layers) {
  if (!options.source.empty() || !options.bind.empty() || !options.onnx.shapes.empty() ||
      !options.onnx.constants.empty()) {
    fail(ErrorCode::invalid_argument,
         "'{}' has its own tail and fixed inputs; leave out --source, --bind, --shape and "
         "--constant",
         path.string());
  }
  const std::optional<Task>& task = options.task;
  const bool as_written = !options.tail.empty() || (task && task->kind == TaskKind::raw);
  TfliteFile file = read_with(path, {.layers = wants_layers, .as_written = as_written});
  // The user's task may be for the outputs that the file's own decoding would replace.
  if (task && file.translation.task && !still_fits(*task, file.translation.graph)) {
    return read_with(path, {.layers = wants_layers, .as_written = true});
  }
  return file;
}

OpenPlan with_tail_from(const TfliteFile& file, const graph::Graph& graph) {
  std::vector<std::string> feeds;
  feeds.reserve(file.plan.tensors.size());
  for (const TensorSpec& tensor : file.plan.tensors) feeds.push_back(tensor.name);
  graph::Graph tail = graph::cut_graph(graph, feeds, graph.outputs);
  tail.metadata = graph.metadata;
  OpenPlan model{file.plan};
  model.tail = set_tail(model.plan, tail, tail.inputs);
  return model;
}

}  // namespace amble::load

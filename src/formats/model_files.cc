#include "package/model_files.h"

#include <algorithm>

#include "base/files.h"
#include "package/axelera.h"
#include "package/mpk_plan.h"
#include "package/package_format.h"
#include "package/task_json.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

std::optional<ModelFormat> format_by_name(const fs::path& path) {
  const std::string name = lower_case(path.filename());
  if (name.starts_with("._")) return std::nullopt;  // macOS adds these to archives.
  if (name == package_manifest) return ModelFormat::amble;
  if (name == "manifest.json" && path.parent_path().filename() != "quantized") {
    return ModelFormat::axelera;
  }
  if (name == "mpk.json" || name.ends_with("_mpk.json")) return ModelFormat::mpk;
  return std::nullopt;
}

// The one manifest that lies nearest to the top.
ModelFiles find_manifest(FileSet files) {
  std::map<std::int64_t, std::vector<std::string>> by_depth;
  for (const std::string& name : files.names()) {
    if (format_by_name(name)) by_depth[std::ranges::count(name, '/')].push_back(name);
  }
  if (by_depth.empty()) {
    fail(ErrorCode::bad_model,
         "{} holds no {}, manifest.json or *_mpk.json; give a package or a vendor's build",
         files.label(), package_manifest);
  }
  const std::vector<std::string>& found = by_depth.begin()->second;
  if (found.size() > 1) {
    fail(ErrorCode::bad_model, "{} holds several models ({}); name one of them", files.label(),
         join(found));
  }
  return {*format_by_name(found[0]), std::move(files), found[0]};
}

ModelFiles identify_json(const fs::path& path) {
  const FileSet files = FileSet::folder(path.parent_path());
  const std::string name = path.filename();
  const Json json = Json::read(path);
  const auto has = [&](std::string_view key) { return json.is_object() && json.find(key); };
  if (has("plugins")) return {ModelFormat::mpk, files, name};
  if (has("manifest_version") || has("output_shapes")) return {ModelFormat::axelera, files, name};
  if (const std::optional<ModelFormat> format = format_by_name(name)) return {*format, files, name};
  if (!has("memory_pools") && name != "model.json") {
    fail(ErrorCode::bad_model,
         "{} is not a model's manifest; give an Axelera manifest.json or a SiMa *_mpk.json",
         files.label(name));
  }
  return {ModelFormat::axelera, files, "manifest.json"};
}

ModelFiles identify(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return find_manifest(FileSet::folder(path));
  if (extension_of(path) == ".json") return identify_json(path);
  return find_manifest(FileSet::archive(read_file(path), path));
}

}  // namespace

bool is_graph_path(const fs::path& path) {
  const std::string extension = extension_of(path);
  std::error_code ignored;
  return !fs::is_directory(path, ignored) && (extension == ".onnx" || extension == ".onnxtxt" ||
                                              extension == ".onnxtext" || extension == ".txt");
}

ModelFiles find_model(const fs::path& path) {
  ModelFiles model = identify(path);
  std::error_code ignored;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  model.name = extension_of(path) == ".json" ? whole.parent_path().filename() : whole.stem();
  return model;
}

Plan read_plan(const ModelFiles& model) {
  if (model.format == ModelFormat::amble) {
    return read_package(model.files, fs::path(model.manifest).parent_path());
  }
  Plan plan = model.format == ModelFormat::mpk ? read_mpk(model.files, model.manifest)
                                               : read_axelera(model.files, model.manifest);
  if (plan.name.empty()) plan.name = model.name;
  check_plan(plan, model.files.label(model.manifest));
  return plan;
}

std::optional<Plan> plan_if_package(const fs::path& path) {
  if (is_graph_path(path)) return std::nullopt;
  const ModelFiles model = find_model(path);
  if (model.format != ModelFormat::amble) return std::nullopt;
  return read_plan(model);
}

std::optional<Task> task_beside(const ModelFiles& model) {
  const std::string name = fs::path(model.manifest).replace_filename("task.json");
  if (model.format == ModelFormat::amble || !model.files.contains(name)) return std::nullopt;
  return read_task(model.files, name);
}

mpk::AwesomeNet mpk::read(const fs::path& path) {
  const ModelFiles model = find_model(path);
  if (model.format != ModelFormat::mpk) {
    fail(ErrorCode::bad_model, "'{}' is not an MPK; give a *_mpk.json or a *_mpk.tar.gz",
         path.string());
  }
  return parse(read_mpk(model.files, model.manifest).vendor);
}

}  // namespace amble

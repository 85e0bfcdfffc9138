#include "formats/model_files.h"

#include <algorithm>

#include "base/file_kinds.h"
#include "base/files.h"
#include "formats/amble/package_format.h"
#include "formats/task_json.h"

namespace amble::formats {
namespace {

using plan::Plan;

namespace fs = std::filesystem;

const Vendor* vendor_by_path(const fs::path& path) {
  const auto found = std::ranges::find_if(
      vendors(), [&](const Vendor& vendor) { return vendor.is_manifest_path(path); });
  return found == vendors().end() ? nullptr : &*found;
}

bool is_manifest_path(const fs::path& path) {
  const std::string name = lower_case(path.filename());
  if (name.starts_with("._")) return false;  // macOS adds these to archives.
  return name == package_manifest || vendor_by_path(path) != nullptr;
}

std::string manifest_names() {
  std::vector<std::string> names = {package_manifest};
  for (const Vendor& vendor : vendors()) names.emplace_back(vendor.manifests);
  return join(names, " or ");
}

// The one manifest that lies nearest to the top.
ModelFiles find_manifest(FileSet files) {
  std::map<std::int64_t, std::vector<std::string>> by_depth;
  for (const std::string& name : files.names()) {
    if (is_manifest_path(name)) by_depth[std::ranges::count(name, '/')].push_back(name);
  }
  if (by_depth.empty()) {
    fail(ErrorCode::bad_model, "{} holds no {}; give a package or a vendor's build", files.label(),
         manifest_names());
  }
  const std::vector<std::string>& found = by_depth.begin()->second;
  if (found.size() > 1) {
    fail(ErrorCode::bad_model, "{} holds several models ({}); name one of them", files.label(),
         join(found));
  }
  return {vendor_by_path(found[0]), std::move(files), found[0]};
}

ModelFiles identify_json(const fs::path& path) {
  const FileSet files = FileSet::folder(path.parent_path());
  const std::string name = path.filename();
  const json::Json json = json::Json::read(path);
  for (const Vendor& vendor : vendors()) {
    if (const auto manifest = vendor.manifest_for(json, name)) return {&vendor, files, *manifest};
  }
  if (is_manifest_path(name)) return {vendor_by_path(name), files, name};
  fail(ErrorCode::bad_model, "{} is not a model's manifest; give the {} of a package or a build",
       files.label(name), manifest_names());
}

ModelFiles identify(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return find_manifest(FileSet::folder(path));
  refuse_foreign_file(path);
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

bool is_tflite_path(const fs::path& path) {
  std::error_code ignored;
  return !fs::is_directory(path, ignored) && extension_of(path) == ".tflite";
}

bool lacks_tensors(const fs::path& path) {
  return is_graph_path(path) || kind_by_name(path) == FileKind::foreign_model;
}

ModelFiles find_model(const fs::path& path) {
  ModelFiles model = identify(path);
  std::error_code ignored;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  model.name = extension_of(path) == ".json" ? whole.parent_path().filename() : whole.stem();
  return model;
}

Plan read_plan(const ModelFiles& model) {
  if (model.vendor == nullptr) {
    return read_package(model.files, fs::path(model.manifest).parent_path());
  }
  Plan plan = model.vendor->read(model.files, model.manifest);
  if (plan.name.empty()) plan.name = model.name;
  plan::check_plan(plan, model.files.label(model.manifest));
  return plan;
}

std::optional<Plan> plan_if_package(const fs::path& path) {
  if (lacks_tensors(path)) return std::nullopt;
  const ModelFiles model = find_model(path);
  if (model.vendor != nullptr) return std::nullopt;
  return read_plan(model);
}

std::optional<Task> task_beside(const ModelFiles& model) {
  const std::string name = fs::path(model.manifest).replace_filename("task.json");
  if (model.vendor == nullptr || !model.files.contains(name)) return std::nullopt;
  return read_task(model.files, name);
}

}  // namespace amble::formats

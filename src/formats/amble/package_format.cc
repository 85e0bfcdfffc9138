#include "formats/amble/package_format.h"

#include <array>
#include <cmath>
#include <cstdint>

#include "base/files.h"
#include "base/limits.h"
#include "formats/checksum.h"
#include "formats/task_json.h"
#include "plan/spec_json.h"

namespace amble::formats {
namespace {

using json::Json;
using plan::Plan;
using plan::Stage;

constexpr const char* row_program_file = "row_program.bin";

Json end_to_json(const plan::CopyEnd& end) {
  return Json::object(
      {{"port", end.port}, {"view", plan::spec_to_json(end.view)}, {"corner", end.corner}});
}

plan::CopyEnd end_from_json(const Json& json) {
  return {static_cast<int>(json["port"].integer(0)), plan::spec_from_json(json["view"]),
          json["corner"].integers(0)};
}

Json stage_to_json(const Stage& stage) {
  Json json = Json::object({{"name", stage.name},
                            {"kind", plan::stage_kind_names.at(static_cast<int>(stage.kind))},
                            {"inputs", stage.inputs},
                            {"outputs", stage.outputs}});
  if (!stage.file.empty()) json.set("file", stage.file);
  if (!stage.format.empty()) json.set("format", stage.format);
  Json copies = Json::array();
  for (const plan::Copy& copy : stage.copies) {
    copies.push(Json::object(
        {{"from", end_to_json(copy.from)}, {"to", end_to_json(copy.to)}, {"box", copy.box}}));
  }
  if (!stage.copies.empty()) json.set("copies", copies);
  return json;
}

Stage stage_from_json(const Json& json) {
  Stage stage{.name = json["name"].string(),
              .kind = json["kind"].choice<plan::StageKind>(plan::stage_kind_names),
              .inputs = json["inputs"].strings(),
              .outputs = json["outputs"].strings()};
  if (const Json* file = json.find("file")) stage.file = file->string();
  if (const Json* format = json.find("format")) stage.format = format->string();
  if (const Json* copies = json.find("copies")) {
    for (const Json& copy : copies->items()) {
      stage.copies.push_back(
          {end_from_json(copy["from"]), end_from_json(copy["to"]), copy["box"].integers(1)});
    }
  }
  return stage;
}

// A key that has its default is left out.
Json hint_to_json(const host::GateHint& hint) {
  Json json = Json::object({{"maxima", hint.maxima}, {"tensor", hint.tensor}});
  if (hint.kind == host::GateHint::Kind::sum) json.set("sum", true);
  if (hint.of_sigmoids) json.set("of_sigmoids", true);
  if (hint.axis != 1) json.set("axis", hint.axis);
  if (std::isfinite(hint.limit)) json.set("limit", hint.limit);
  if (hint.slack > 0) json.set("slack", hint.slack);
  if (!hint.added) json.set("added", false);
  if (hint.unconfirmed) json.set("unconfirmed", true);
  return json;
}

host::GateHint hint_from_json(const Json& json) {
  host::GateHint hint = {json["maxima"].string(), json["tensor"].string()};
  if (const Json* sum = json.find("sum"); sum != nullptr && sum->boolean()) {
    hint.kind = host::GateHint::Kind::sum;
  }
  if (const Json* flag = json.find("of_sigmoids")) hint.of_sigmoids = flag->boolean();
  if (const Json* axis = json.find("axis")) {
    hint.axis = static_cast<int>(axis->integer(1, limits::rank));
  }
  if (const Json* limit = json.find("limit")) hint.limit = static_cast<float>(limit->number());
  if (const Json* slack = json.find("slack")) hint.slack = static_cast<float>(slack->number());
  if (const Json* flag = json.find("added")) hint.added = flag->boolean();
  if (const Json* flag = json.find("unconfirmed")) hint.unconfirmed = flag->boolean();
  return hint;
}

Json plan_to_json(const Plan& plan) {
  Json tensors = Json::array();
  for (const TensorSpec& tensor : plan.tensors) tensors.push(plan::spec_to_json(tensor));
  Json stages = Json::array();
  for (const Stage& stage : plan.stages) stages.push(stage_to_json(stage));
  Json json = Json::object({{"format", "amble"},
                            {"version", package_version},
                            {"name", plan.name},
                            {"target", plan.target},
                            {"inputs", plan.inputs},
                            {"outputs", plan.outputs},
                            {"stages", stages},
                            {"tensors", tensors}});
  if (plan.preprocessing) {
    json.set("preprocessing", plan::preprocessing_to_json(*plan.preprocessing));
  }
  if (const auto& range = plan.unexplained_input_range) {
    json.set("unexplained_input_range", Json::array({(*range)[0], (*range)[1]}));
  }
  if (const Size size = plan.frame_size; size != Size{}) {
    json.set("frame_size", Json::array({size.width, size.height}));
  }
  if (plan.task) json.set("task", task_to_json(*plan.task));
  if (!plan.row_program.empty()) json.set("row_program", row_program_file);
  Json hints = Json::array();
  for (const host::GateHint& hint : plan.gate_hints) hints.push(hint_to_json(hint));
  if (!plan.gate_hints.empty()) json.set("gate_hints", hints);
  if (plan.postamble) json.set("postamble", Json::parse(plan.postamble->as_spec(), "postamble"));
  if (!plan.vendor.empty()) json.set("vendor", Json::parse(plan.vendor, plan.name));
  Json reshapes = Json::object();
  for (const auto& [name, shape] : plan.reshapes) reshapes.set(name, shape);
  if (!plan.reshapes.empty()) json.set("reshapes", reshapes);
  return json;
}

Plan plan_from_json(const Json& json) {
  Plan plan{.name = json["name"].string(),
            .target = json["target"].string(),
            .inputs = json["inputs"].strings(),
            .outputs = json["outputs"].strings()};
  for (const Json& tensor : json["tensors"].items()) {
    plan.tensors.push_back(plan::spec_from_json(tensor));
  }
  for (const Json& stage : json["stages"].items()) plan.stages.push_back(stage_from_json(stage));
  if (const Json* settings = json.find("preprocessing")) {
    plan.preprocessing = plan::preprocessing_from_json(*settings);
  }
  if (const Json* range = json.find("unexplained_input_range")) {
    plan.unexplained_input_range = std::array{static_cast<float>(range->items(2)[0].number()),
                                              static_cast<float>(range->items(2)[1].number())};
  }
  if (const Json* size = json.find("frame_size")) {
    plan.frame_size.width = static_cast<int>(size->items(2)[0].integer(0, limits::image_side));
    plan.frame_size.height = static_cast<int>(size->items(2)[1].integer(0, limits::image_side));
  }
  if (const Json* task = json.find("task")) plan.task = task_from_json(*task);
  if (const Json* hints = json.find("gate_hints")) {
    for (const Json& hint : hints->items()) plan.gate_hints.push_back(hint_from_json(hint));
  }
  if (const Json* spec = json.find("postamble")) {
    plan.postamble = Postamble::from_spec(spec->dump());
  }
  if (const Json* vendor = json.find("vendor")) plan.vendor = vendor->dump();
  if (const Json* reshapes = json.find("reshapes")) {
    for (std::size_t i = 0; i < reshapes->keys().size(); ++i) {
      plan.reshapes[reshapes->keys()[i]] = reshapes->values()[i].integers(1);
    }
  }
  return plan;
}

}  // namespace

std::string package_bytes(const Plan& plan) {
  plan::check_plan(plan, text("model '{}'", plan.name));
  std::vector<std::pair<std::string, std::string_view>> members(plan.files.begin(),
                                                                plan.files.end());
  for (const char* reserved : {package_manifest, row_program_file}) {
    if (!plan.files.contains(reserved)) continue;
    fail(ErrorCode::unsupported, "a package keeps the name '{}' for itself; rename that file",
         reserved);
  }
  if (!plan.row_program.empty()) members.emplace_back(row_program_file, plan.row_program);
  Json files = Json::object();
  for (const auto& [name, bytes] : members) {
    files.set(name, Json::object({{"bytes", bytes.size()}, {"crc32", checksum(bytes)}}));
  }
  Json json = plan_to_json(plan);
  json.set("files", files);
  const std::string manifest = json.dump(1) + "\n";
  members.emplace(members.begin(), package_manifest, manifest);
  return make_zip(members);
}

void write_package(const Plan& plan, const std::filesystem::path& path) {
  write_file(path, package_bytes(plan));
}

Plan read_package(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool unpacked = std::filesystem::is_directory(path, ignored);
  return read_package(unpacked ? FileSet::folder(path) : FileSet::archive(read_file(path), path));
}

Plan read_package(const FileSet& files, const std::filesystem::path& folder) {
  const Json json = files.read_json(folder / package_manifest);
  if (json["format"].string() != "amble") json["format"].reject("must be \"amble\"");
  if (const std::int64_t version = json["version"].integer(1); version > package_version) {
    fail(ErrorCode::unsupported,
         "{} has package format version {}, but this Amble reads up to version {}; update Amble",
         files.label(), version, package_version);
  }
  Plan plan = plan_from_json(json);
  const Json& listed = json["files"];
  for (std::size_t i = 0; i < listed.keys().size(); ++i) {
    const std::string& name = listed.keys()[i];
    const Json& expected = listed.values()[i];
    // Only one spelling of a name is allowed, or a manifest could load one file many times over.
    if (normal_name(name) != name) {
      expected.reject("is not a plain path; build the package again");
    }
    std::string bytes = files.read(folder / name);
    if (std::ssize(bytes) != expected["bytes"].integer(0) ||
        checksum(bytes) != expected["crc32"].string()) {
      fail(ErrorCode::bad_model, "{} does not match its checksum; copy or build the package again",
           files.label(name));
    }
    plan.files[name] = std::move(bytes);
  }
  if (const Json* name = json.find("row_program")) {
    auto file = plan.files.extract(name->string());
    if (!file) name->reject("names a file that the manifest does not list");
    plan.row_program = std::move(file.mapped());
  }
  plan::check_plan(plan, files.label());
  return plan;
}

}  // namespace amble::formats

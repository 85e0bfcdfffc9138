#include <array>

#include "base/files.h"
#include "formats/amble/package_format.h"
#include "formats/axelera/manifest.h"
#include "formats/sima/mpk_plan.h"
#include "fuzz/fuzz.h"
#include "open/host_side.h"
#include "plan/fold.h"
#include "plan/transform.h"
#include "support/paths.h"

namespace amble::fuzz {
namespace {

using formats::FileSet;
using plan::Plan;

Shape sizes_of(const Plan& plan, const std::vector<std::string>& names) {
  Shape sizes;
  for (const std::string& name : names) sizes.push_back(buffer_size(plan.tensor(name)));
  return sizes;
}

void use_plan(Plan plan) {
  plan::check_plan(plan, "the plan");
  for (const plan::Stage& stage : plan.stages) {
    if (stage.kind != plan::StageKind::transform) continue;
    const Buffers inputs(sizes_of(plan, stage.inputs));
    Buffers outputs(sizes_of(plan, stage.outputs));
    plan::run_transform(stage, inputs.readable(), outputs.writable());
  }
  plan::fold_transforms(plan);
  if (!plan.task) {
    formats::plan_to_mpk(plan);
    return;
  }
  use(open::host_decoder(plan, plan.decoder_tensors()));
  Buffers inputs(sizes_of(plan, plan.inputs));
  const std::array<std::uint8_t, 12> pixels = {};
  Preprocessor preprocessor = open::host_preprocessor(plan);
  preprocessor.run({PixelFormat::rgb, {2, 2}, {pixels.data()}}, inputs.writable()[0]);
}

// The files of `model`, with one of them replaced.
FileSet with_file(const FileSet& model, const std::string& replaced, const std::string& bytes) {
  std::map<std::string, std::string> files;
  for (const std::string& name : model.names()) files[name] = model.read(name);
  files[replaced] = bytes;
  return FileSet::archive(formats::make_zip({files.begin(), files.end()}), "model");
}

}  // namespace

std::vector<Subject> host_subjects() {
  const std::filesystem::path data = test::source_dir() / "tests/formats/data";
  const std::string zip = read_file(data / "version1.amble");
  const FileSet package = FileSet::archive(zip, "model");
  const FileSet build = FileSet::folder(data / "tiny_build");
  const std::string mpk = read_file(data / "batch_mpk.json");
  const FileSet stages = FileSet::archive(
      formats::package_bytes(formats::read_mpk(with_file(build, "m", mpk), "m")), "model");
  const Plan plan = formats::read_package(package);
  const auto manifest_of = [](const FileSet& files) {
    return [files](const std::string& text) {
      use_plan(formats::read_package(with_file(files, formats::package_manifest, text)));
    };
  };
  return {{"archive", zip, change_bytes,
           [](const auto& bytes) {
             use_plan(formats::read_package(FileSet::archive(bytes, "model")));
           }},
          {"package", package.read_json(formats::package_manifest).dump(), change_json,
           manifest_of(package)},
          {"transforms", stages.read_json(formats::package_manifest).dump(), change_json,
           manifest_of(stages)},
          {"axelera", build.read("manifest.json"), change_json,
           [build](const auto& text) {
             use_plan(formats::read_axelera(with_file(build, "m", text), "m"));
           }},
          {"mpk", mpk, change_json,
           [build](const auto& text) {
             use_plan(formats::read_mpk(with_file(build, "m", text), "m"));
           }},
          {"task", build.read("task.json"), change_bytes,
           [plan](const auto& text) {
             Plan changed = plan;
             changed.task = parse_task(text);
             use_plan(changed);
           }},
          {"row program", plan.row_program, change_bytes, [plan](const auto& bytes) {
             Plan changed = plan;
             changed.row_program = bytes;
             use_plan(changed);
           }}};
}

}  // namespace amble::fuzz

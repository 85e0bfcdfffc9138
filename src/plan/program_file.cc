#include "plan/program_file.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace amble::plan {

void attach_program(Plan& plan, const std::filesystem::path& program) {
  const auto on_device = [](const Stage& s) { return s.kind == StageKind::device; };
  if (const auto count = std::ranges::count_if(plan.stages, on_device); count != 1) {
    fail(ErrorCode::invalid_argument,
         "model '{}' has {} device stages, but a program can only stand for one; give the "
         "decoder.amble "
         "that 'amble convert --to parts' writes",
         plan.name, count);
  }
  const std::string extension = extension_of(program);
  std::string bytes = read_file(program);
  if (extension.size() < 2 || bytes.empty()) {
    fail(ErrorCode::invalid_argument,
         "'{}' is empty or has no extension to tell its format; give the file as the vendor's "
         "compiler wrote it",
         program.string());
  }
  Stage& stage = *std::ranges::find_if(plan.stages, on_device);
  plan.files.erase(stage.file);
  stage.file = "program" + extension;
  stage.format = extension.substr(1);
  plan.files[stage.file] = std::move(bytes);
}

}  // namespace amble::plan

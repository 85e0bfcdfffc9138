#include "amble/convert_model.h"

#include <vector>

#include "base/file_kinds.h"
#include "base/files.h"
#include "base/strings.h"
#include "formats/model_files.h"
#include "load/open_plan.h"
#include "plan/program_file.h"

namespace amble {
namespace {

// Null for Amble's own format.
const formats::Vendor* vendor_that_writes(const std::string& format) {
  std::vector<std::string> names = {"amble"};
  if (format == names[0]) return nullptr;
  for (const formats::Vendor& vendor : formats::vendors()) {
    if (vendor.write == nullptr) continue;
    if (vendor.format == format) return &vendor;
    names.emplace_back(vendor.format);
  }
  fail(ErrorCode::invalid_argument, "the format is '{}'; use one of {}", format, join(names));
}

std::vector<std::filesystem::path> files_to_convert(const std::filesystem::path& model,
                                                    const LoadOptions& options) {
  std::vector<std::filesystem::path> files = {model, options.source, options.tail};
  std::error_code ignored;
  if (!std::filesystem::is_directory(model, ignored)) return files;
  for (const std::string& name : formats::FileSet::folder(model).names()) {
    // A package that lies in a build's folder is no part of the build.
    if (kind_by_name(name) != FileKind::package) files.push_back(model / name);
  }
  return files;
}

}  // namespace

void convert_model(const std::filesystem::path& model, const std::filesystem::path& output,
                   const ConvertOptions& options) {
  const formats::Vendor* vendor = vendor_that_writes(options.format);
  if (vendor != nullptr && !options.program.empty()) {
    fail(ErrorCode::invalid_argument, "only a package can store a program; use the format amble");
  }
  require_replaceable(output, vendor != nullptr ? FileKind::manifest : FileKind::package,
                      files_to_convert(model, options.load));
  load::refuse_unused_tensors(model, options.load);
  load::OpenPlan opened = load::open_stages(model, options.load);
  if (!options.program.empty()) plan::attach_program(opened.plan, options.program);
  write_file(output, vendor != nullptr ? vendor->write(opened.plan)
                                       : load::package_bytes(std::move(opened)));
}

}  // namespace amble

#include <array>
#include <utility>

#include "compile/parts/vendor_parts.h"
#include "formats/amble/package_format.h"
#include "formats/part_files.h"

namespace amble {

void write_parts(const std::filesystem::path& model, const std::filesystem::path& folder,
                 const CompileOptions& options) {
  const compiler::Target target = compiler::load_target(options.target);
  compiler::SourceModel source = compiler::read_source(model, options, infer::Need::task);
  compiler::VendorParts parts = compiler::cut_for_vendor(source, target, options);
  // The recipe can hold factors of the weights, and serves only a package that has a core.
  std::erase_if(parts.plan.files,
                [](const auto& file) { return file.first.starts_with("source/"); });
  std::map<std::filesystem::path, std::string> files = {
      {folder / "decoder.amble", formats::package_bytes(parts.plan)}};
  for (auto& [name, bytes] : parts.files) files[folder / name] = std::move(bytes);
  formats::write_part_files(folder, files, std::array{model, options.tail});
}

}  // namespace amble

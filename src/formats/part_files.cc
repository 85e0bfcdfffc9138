#include "formats/part_files.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "formats/amble/package_format.h"

namespace amble::formats {
namespace {

namespace fs = std::filesystem;

// The files in `folder` of which `package` holds an exact copy. One that the user has changed is
// not among them.
std::vector<fs::path> parts_of(const fs::path& package, const fs::path& folder) {
  std::vector<fs::path> parts;
  try {
    for (const auto& [name, bytes] : read_package(package).files) {
      std::error_code missing;
      const bool same_size = fs::file_size(folder / name, missing) == bytes.size();
      if (same_size && read_file(folder / name) == bytes) parts.push_back(folder / name);
    }
  } catch (const Error&) {
    return {};  // There is no old package, or it is damaged.
  }
  return parts;
}

}  // namespace

void write_part_files(const fs::path& folder, const std::map<fs::path, std::string>& files,
                      std::span<const fs::path> inputs) {
  std::vector<fs::path> old_parts;
  for (const auto& [path, bytes] : files) {
    const FileKind kind =
        extension_of(path) == ".json" ? FileKind::tensor_list : kind_by_name(path);
    require_replaceable(path, kind, inputs);
    if (kind == FileKind::package) old_parts = parts_of(path, folder);
  }
  write_files(files);
  for (const fs::path& part : old_parts) {
    std::error_code ignored;
    const auto is_part = [&](const fs::path& input) {
      return fs::equivalent(input, part, ignored);
    };
    if (!files.contains(part) && std::ranges::none_of(inputs, is_part)) fs::remove(part, ignored);
  }
}

}  // namespace amble::formats

#include "formats/part_files.h"

#include <algorithm>
#include <iterator>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "formats/amble/package_format.h"
#include "formats/checksum.h"
#include "json/json.h"

namespace amble::formats {
namespace {

namespace fs = std::filesystem;

bool file_holds(const fs::path& path, const std::string& bytes) {
  std::error_code missing;
  return fs::file_size(path, missing) == bytes.size() && read_file(path) == bytes;
}

// The files in `folder` of which `package` holds an exact copy. One that the user has changed is
// not among them.
std::vector<fs::path> parts_of(const fs::path& package, const fs::path& folder) {
  std::vector<fs::path> parts;
  try {
    for (const auto& [name, bytes] : read_package(package).files) {
      if (file_holds(folder / name, bytes)) parts.push_back(folder / name);
    }
  } catch (const Error&) {
    return {};  // There is no old package, or it is damaged.
  }
  return parts;
}

// The extras that the old list of tensors in `folder` records, and that are still as it says.
std::vector<fs::path> unchanged_extras(const fs::path& folder) {
  std::vector<fs::path> unchanged;
  try {
    const json::Json recorded = json::Json::read(folder / cut_file)[extras_key];
    for (const char* name : extra_part_files) {
      const json::Json* expected = recorded.find(name);
      std::error_code ignored;
      if (expected == nullptr || !fs::exists(folder / name, ignored)) continue;
      if (checksum(read_file(folder / name)) == expected->string()) {
        unchanged.push_back(folder / name);
      }
    }
  } catch (const Error&) {
    return {};  // There is no old list, or it records none.
  }
  return unchanged;
}

// A user's own graph or array is of the same kind as Amble's, so the kind does not protect it.
void require_absent(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  fail(ErrorCode::invalid_argument,
       "'{}' would be replaced, but is not as an earlier conversion left it; write the parts to "
       "another folder, or remove that file",
       path.string());
}

}  // namespace

void write_part_files(const fs::path& folder, const std::map<fs::path, std::string>& files,
                      std::span<const fs::path> inputs) {
  const std::vector<fs::path> old_extras = unchanged_extras(folder);
  std::vector<fs::path> old_parts = old_extras;
  for (const auto& [path, bytes] : files) {
    const bool is_json = extension_of(path) == ".json";
    const FileKind kind = is_json ? FileKind::tensor_list : kind_by_name(path);
    const bool is_extra = std::ranges::count(extra_part_files, path.filename()) > 0;
    const bool is_own =
        is_extra && (std::ranges::count(old_extras, path) > 0 || file_holds(path, bytes));
    if (is_extra && !is_own && !is_json) require_absent(path);
    // Only a graph can be one of the inputs.
    if (!is_own || kind == FileKind::onnx) require_replaceable(path, kind, inputs);
    if (kind != FileKind::package) continue;
    std::ranges::copy(parts_of(path, folder), std::back_inserter(old_parts));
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

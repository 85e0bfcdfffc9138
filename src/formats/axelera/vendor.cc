#include "formats/axelera/vendor.h"

#include <array>

#include "base/files.h"
#include "formats/axelera/manifest.h"

namespace amble::formats {
namespace {

constexpr const char* manifest_name = "manifest.json";
constexpr auto processors = std::to_array<Processor>({{"axelera", "AIPU"}});

// The compiler leaves an earlier form of the manifest in the folder `quantized`.
bool is_manifest_path(const std::filesystem::path& path) {
  return lower_case(path.filename()) == manifest_name &&
         path.parent_path().filename() != "quantized";
}

// The runtime is given model.json, so users name that file too.
std::optional<std::string> manifest_for(const json::Json& contents, const std::string& name) {
  const auto has = [&](std::string_view key) { return contents.is_object() && contents.find(key); };
  if (has("manifest_version") || has("output_shapes")) return name;
  if (has("memory_pools") || name == "model.json") return manifest_name;
  return std::nullopt;
}

}  // namespace

Vendor axelera_vendor() {
  return {.format = "axelera",
          .manifests = manifest_name,
          .is_manifest_path = is_manifest_path,
          .manifest_for = manifest_for,
          .read = read_axelera,
          .has_preamble = true,
          .processors = processors};
}

}  // namespace amble::formats

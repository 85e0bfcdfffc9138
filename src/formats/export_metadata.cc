#include "formats/export_metadata.h"

#include <filesystem>

#include "base/limits.h"
#include "formats/labels.h"
#include "formats/yaml.h"

namespace amble::formats {

using json::Json;

std::map<std::string, std::string> ExportMetadata::graph_metadata() const {
  Json names = Json::object();
  for (std::size_t i = 0; i < labels.size(); ++i) names.set(std::to_string(i), labels[i]);
  std::map<std::string, std::string> entries = {{"author", "Ultralytics"},
                                                {"task", task},
                                                {"names", names.dump()},
                                                {"end2end", end_to_end ? "True" : "False"}};
  if (keypoint_count > 0) entries["kpt_shape"] = text("[{}, {}]", keypoint_count, keypoint_size);
  return entries;
}

std::optional<ExportMetadata> export_metadata_beside(const FileSet& files,
                                                     const std::string& name) {
  const std::string file = std::filesystem::path(name).replace_filename("metadata.yaml");
  if (!files.contains(file)) return std::nullopt;
  const std::string origin = files.label(file);
  const Json json = parse_yaml(files.read(file), origin, ErrorCode::bad_task);
  if (!json.is_object() || json.find("names") == nullptr || json.find("task") == nullptr) {
    return std::nullopt;
  }
  ExportMetadata metadata{.origin = origin,
                          .task = json["task"].string(),
                          .labels = labels_from_json(json, origin).names};
  if (const Json* size = json.find("imgsz")) {
    const auto side = [&](std::size_t axis) {
      const Json& value = size->is_array() ? size->items(2)[axis] : *size;
      return static_cast<int>(value.integer(1, limits::image_side));
    };
    metadata.input_size = {side(1), side(0)};
  }
  if (const Json* shape = json.find("kpt_shape")) {
    metadata.keypoint_count = static_cast<int>(shape->items(2)[0].integer(1, 10'000));
    metadata.keypoint_size = static_cast<int>(shape->items(2)[1].integer(2, 3));
  }
  if (const Json* flag = json.find("end2end")) {
    metadata.end_to_end = flag->string() == "true" || flag->string() == "True";
  }
  return metadata;
}

}  // namespace amble::formats

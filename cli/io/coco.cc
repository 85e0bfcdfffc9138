#include "cli/io/coco.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "formats/coco_classes.h"

namespace amble::cli {
namespace {

using json::Json;

constexpr int coco_classes = 80;

// The id of each label if they are COCO's 80 names, in any order. Otherwise empty.
std::vector<int> ids_by_name(const std::vector<std::string>& labels) {
  if (labels.size() != coco_classes) return {};
  std::vector<int> ids(coco_classes);
  for (const auto& [id, name] : formats::coco_categories()) {
    const auto label = std::ranges::find(labels, name, formats::plain_class_name);
    if (label == labels.end()) return {};
    ids[label - labels.begin()] = id;
  }
  return ids;
}

Json image_id(const std::string& name) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  return error == std::errc() && end == name.data() + name.size() ? Json(number) : Json(name);
}

Json keypoints_of(const Results& results, std::size_t index) {
  Json values = Json::array();
  for (int k = 0; k < results.keypoint_count; ++k) {
    const float* point =
        &results.keypoints[(index * results.keypoint_count + k) * results.keypoint_size];
    values.push(point[0]);
    values.push(point[1]);
    values.push(results.keypoint_size > 2 ? point[2] : 1.0f);
  }
  return values;
}

}  // namespace

CocoFile::CocoFile(const std::filesystem::path& path, CategoryIds ids,
                   const std::vector<std::string>& labels)
    : file_(path) {
  if (ids != CategoryIds::classes) categories_ = ids_by_name(labels);
  if (ids == CategoryIds::coco && categories_.empty()) {
    categories_.reserve(coco_classes);
    for (const auto& [id, name] : formats::coco_categories()) categories_.push_back(id);
  }
  file_.append("[");
}

int CocoFile::category_of(int class_index) const {
  if (categories_.empty()) return class_index;
  if (class_index >= 0 && class_index < coco_classes) return categories_[class_index];
  fail(ErrorCode::invalid_argument,
       "the model found class {}, but COCO has 80; write class numbers with --class-ids",
       class_index);
}

// Ids are compared as they are written, since "7" and "007" become one number.
Json CocoFile::new_image_id(const std::string& name) {
  Json id = image_id(name);
  for (int n = 2; !image_ids_.insert(id.dump()).second; ++n) id = Json(text("{}-{}", name, n));
  return id;
}

void CocoFile::add(const Results& results, const std::string& image) {
  const Json id = new_image_id(image);
  for (std::size_t i = 0; i < results.boxes.size(); ++i) {
    const Box& box = results.boxes[i];
    Json entry =
        Json::object({{"image_id", id},
                      {"category_id", category_of(results.classes[i])},
                      {"bbox", Json::array({box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0})},
                      {"score", results.scores[i]}});
    if (!results.angles.empty()) entry.set("angle", results.angles[i]);
    if (results.keypoint_count > 0) entry.set("keypoints", keypoints_of(results, i));
    if (!results.masks.empty()) {
      entry.set("segmentation",
                Json::object({{"size", Json::array({results.size.height, results.size.width})},
                              {"counts", mask_run_lengths(results, i)}}));
    }
    file_.append((std::exchange(empty_, false) ? "\n" : ",\n") + entry.dump());
  }
}

void CocoFile::finish() {
  file_.append("\n]\n");
  file_.commit();
}

}  // namespace amble::cli

#include "cli/coco.h"

#include <charconv>
#include <utility>

#include "package/json.h"

namespace amble::cli {
namespace {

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

CocoFile::CocoFile(const std::filesystem::path& path, bool official_ids)
    : file_(path), official_ids_(official_ids) {
  file_.append("[");
}

int CocoFile::category_of(int class_index) const {
  if (!official_ids_) return class_index;
  if (class_index >= 80) {
    fail(ErrorCode::invalid_argument,
         "the model found class {}, but COCO has 80; leave out --coco-ids", class_index);
  }
  int id = class_index + 1;
  for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) id += id >= unused ? 1 : 0;
  return id;
}

void CocoFile::add(const Results& results, const std::string& image) {
  for (std::size_t i = 0; i < results.boxes.size(); ++i) {
    const Box& box = results.boxes[i];
    Json entry =
        Json::object({{"image_id", image_id(image)},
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

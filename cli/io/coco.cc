#include "cli/io/coco.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace amble::cli {
namespace {

using json::Json;

constexpr int coco_classes = 80;

// In the order of their ids, without the spaces within a name.
constexpr const char* coco_names =
    "person bicycle car motorcycle airplane bus train truck boat trafficlight firehydrant "
    "stopsign parkingmeter bench bird cat dog horse sheep cow elephant bear zebra giraffe "
    "backpack umbrella handbag tie suitcase frisbee skis snowboard sportsball kite baseballbat "
    "baseballglove skateboard surfboard tennisracket bottle wineglass cup fork knife spoon bowl "
    "banana apple sandwich orange broccoli carrot hotdog pizza donut cake chair couch "
    "pottedplant bed diningtable toilet tv laptop mouse remote keyboard cellphone microwave oven "
    "toaster sink refrigerator book clock vase scissors teddybear hairdrier toothbrush";

// Many label files call these classes as the Pascal VOC data set does.
constexpr auto other_spellings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"motorbike", "motorcycle"},
                                                                  {"aeroplane", "airplane"},
                                                                  {"sofa", "couch"},
                                                                  {"tvmonitor", "tv"},
                                                                  {"hairdryer", "hairdrier"}});

// COCO's ids start at 1, and leave out ten numbers.
int coco_id(int place) {
  int id = place + 1;
  for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) id += id >= unused ? 1 : 0;
  return id;
}

std::string as_coco_name(const std::string& label) {
  std::string name = lower_case(label);
  std::erase_if(name, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  for (const auto& [other, usual] : other_spellings) {
    if (name == other) name = usual;
  }
  return name;
}

// The id of each label if they are COCO's 80 names, in any order. Otherwise empty.
std::vector<int> ids_by_name(const std::vector<std::string>& labels) {
  if (labels.size() != coco_classes) return {};
  std::vector<int> ids(coco_classes);
  std::istringstream names(coco_names);
  int place = 0;
  for (std::string name; names >> name; ++place) {
    const auto label = std::ranges::find(labels, name, as_coco_name);
    if (label == labels.end()) return {};
    ids[label - labels.begin()] = coco_id(place);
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
    for (int place = 0; place < coco_classes; ++place) categories_.push_back(coco_id(place));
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

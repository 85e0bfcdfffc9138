#include "formats/results_json.h"

namespace amble::formats {
namespace {

using json::Json;

void add_class(Json& entry, const std::vector<std::string>& labels, int index) {
  entry.set("class", index);
  entry.set("label", label_or_number(labels, index));
}

Json mask_json(Size size, const std::vector<std::uint32_t>& counts) {
  return Json::object({{"size", Json::array({size.height, size.width})}, {"counts", counts}});
}

Json keypoints_json(const Results& results, std::size_t index) {
  Json points = Json::array();
  auto value = results.keypoints.begin() + index * results.keypoint_count * results.keypoint_size;
  for (int i = 0; i < results.keypoint_count; ++i, value += results.keypoint_size) {
    points.push(std::vector<float>(value, value + results.keypoint_size));
  }
  return points;
}

// The entries of `detect` and `classify`.
Json scored_json(const Results& results, const std::vector<std::string>& labels) {
  Json entries = Json::array();
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    Json entry = Json::object();
    if (!results.boxes.empty()) {
      const Box& box = results.boxes[i];
      entry.set("box", Json::array({box.x0, box.y0, box.x1, box.y1}));
    }
    entry.set("score", results.scores[i]);
    add_class(entry, labels, results.classes[i]);
    if (!results.keypoints.empty()) entry.set("keypoints", keypoints_json(results, i));
    if (!results.angles.empty()) entry.set("angle", results.angles[i]);
    if (!results.masks.empty()) {
      entry.set("mask", mask_json(results.size, mask_run_lengths(results, i)));
    }
    entries.push(std::move(entry));
  }
  return entries;
}

Json regions_json(const Results& results, const std::vector<std::string>& labels) {
  Json entries = Json::array();
  for (const auto& [index, pixels] : region_areas(results)) {
    Json entry = Json::object();
    add_class(entry, labels, index);
    entry.set("mask", mask_json(results.size, region_run_lengths(results, index)));
    entries.push(std::move(entry));
  }
  return entries;
}

Json result_tensors_json(const Results& results) {
  Json entries = Json::array();
  for (const Tensor& tensor : results.tensors) {
    entries.push(Json::object(
        {{"name", tensor.name}, {"shape", tensor.shape}, {"type", type_name(tensor.type)}}));
  }
  return entries;
}

}  // namespace

std::string label_or_number(const std::vector<std::string>& labels, int index) {
  const bool named = index >= 0 && index < std::ssize(labels) && !labels[index].empty();
  return named ? labels[index] : std::to_string(index);
}

void add_results(Json& line, const Results& results, const std::vector<std::string>& labels) {
  switch (results.task) {
    case TaskKind::detect:
      line.set("detections", scored_json(results, labels));
      break;
    case TaskKind::classify:
      line.set("classes", scored_json(results, labels));
      break;
    case TaskKind::segment:
      line.set("regions", regions_json(results, labels));
      break;
    case TaskKind::raw:
      line.set("tensors", result_tensors_json(results));
      break;
  }
}

std::string results_json(const Results& results, const std::vector<std::string>& labels,
                         const std::string& input, std::int64_t frame) {
  Json line = Json::object({{"input", input}, {"frame", frame}});
  add_results(line, results, labels);
  return line.dump();
}

}  // namespace amble::formats

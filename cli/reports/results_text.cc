#include "cli/reports/results_text.h"

#include "base/shape.h"
#include "base/strings.h"
#include "cli/command.h"
#include "json/json.h"

namespace amble::cli {
namespace {

using json::Json;

using Names = std::vector<std::string>;

bool has_label(const Names& labels, int index) {
  return index >= 0 && index < std::ssize(labels) && !labels[index].empty();
}

std::string label_of(const Names& labels, int index) {
  return has_label(labels, index) ? labels[index] : text("class {}", index);
}

void add_class(Json& entry, const Names& labels, int index) {
  entry.set("class", index);
  entry.set("label", has_label(labels, index) ? labels[index] : std::to_string(index));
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
Json scored_json(const Results& results, const Names& labels) {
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

Json regions_json(const Results& results, const Names& labels) {
  Json entries = Json::array();
  for (const auto& [index, pixels] : region_areas(results)) {
    Json entry = Json::object();
    add_class(entry, labels, index);
    entry.set("mask", mask_json(results.size, region_run_lengths(results, index)));
    entries.push(std::move(entry));
  }
  return entries;
}

Json tensors_json(const Results& results) {
  Json entries = Json::array();
  for (const Tensor& tensor : results.tensors) {
    entries.push(Json::object(
        {{"name", tensor.name}, {"shape", tensor.shape}, {"type", type_name(tensor.type)}}));
  }
  return entries;
}

std::string scored_line(const Results& results, const Names& labels, std::size_t i) {
  std::string line = text("{:<16} {:.3f}", label_of(labels, results.classes[i]), results.scores[i]);
  if (results.boxes.empty()) return line;
  const Box& box = results.boxes[i];
  line += text("  [{:.1f}, {:.1f}, {:.1f}, {:.1f}]", box.x0, box.y0, box.x1, box.y1);
  if (!results.angles.empty()) line += text("  angle {:.3f}", results.angles[i]);
  if (!results.keypoints.empty()) line += text("  {} keypoints", results.keypoint_count);
  if (!results.masks.empty()) line += "  mask";
  return line;
}

}  // namespace

std::string results_json(const Results& results, const Names& labels, const std::string& input,
                         std::int64_t frame) {
  Json line = Json::object({{"input", input}, {"frame", frame}});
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
      line.set("tensors", tensors_json(results));
      break;
  }
  return line.dump();
}

std::string results_text(const Results& results, const Names& labels, const std::string& input,
                         std::int64_t frame) {
  std::vector<std::string> lines = {text("{}, frame {}:", input, frame)};
  if (results.task == TaskKind::detect) {
    const std::size_t count = results.scores.size();
    lines[0] += text(" {} detection{}", count, count == 1 ? "" : "s");
  }
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    lines.push_back(scored_line(results, labels, i));
  }
  for (const auto& [index, pixels] : region_areas(results)) {
    const double share = 100.0 * pixels / results.class_map.size();
    lines.push_back(text("{:<16} {:.1f}% of the pixels", label_of(labels, index), share));
  }
  for (const Tensor& tensor : results.tensors) {
    lines.push_back(
        text("{}  {} {}", tensor.name, type_name(tensor.type), shape_text(tensor.shape)));
  }
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n  ");
}

}  // namespace amble::cli

#include "package/task_json.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "package/names.h"

namespace amble {
namespace {

constexpr std::array<std::string_view, 2> box_format_names = {"cxcywh", "xyxy"};
constexpr std::array<std::string_view, 2> box_units_names = {"pixels", "fraction"};

struct SelectorKey {
  std::string_view key;
  std::string Task::* field;
};

constexpr std::array<SelectorKey, 8> selector_keys = {{
    {"boxes", &Task::boxes},
    {"scores", &Task::scores},
    {"objectness", &Task::objectness},
    {"classes", &Task::classes},
    {"keypoints", &Task::keypoints},
    {"angle", &Task::angle},
    {"mask_coefficients", &Task::mask_coefficients},
    {"mask_prototypes", &Task::mask_prototypes},
}};

constexpr std::size_t max_labels = 100'000;

std::vector<std::string> parse_labels(std::string bytes, std::string_view origin) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  constexpr std::string_view spaces = " \t\r\n";
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  bytes.erase(bytes.find_last_not_of(spaces) + 1);
  std::istringstream lines(std::move(bytes));
  std::vector<std::string> labels;
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(spaces) + 1);
    line.erase(0, line.find_first_not_of(spaces));
    const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
    if (std::ranges::any_of(line, is_control) || as_utf8(line) != line) {
      fail(ErrorCode::bad_task,
           "line {} of {} is not plain text; save the file as UTF-8, with a class on each line",
           labels.size() + 1, origin);
    }
    if (labels.size() == max_labels) {
      fail(ErrorCode::limit, "{} has more than the limit of {} labels", origin, max_labels);
    }
    labels.push_back(line);
  }
  if (labels.empty()) fail(ErrorCode::bad_task, "{} is empty; put a class on each line", origin);
  return labels;
}

Task with_label_file(Json json, const FileSet& files, const std::filesystem::path& folder) {
  if (const Json* labels = json.find("labels"); labels != nullptr && labels->is_string()) {
    const std::string name = folder / labels->string();
    if (!files.contains(name)) {
      labels->reject(
          text("names the file '{}', which is missing; put it beside the task", labels->string()));
    }
    json.set("labels", parse_labels(files.read(name), files.label(name)));
  }
  return task_from_json(json);
}

}  // namespace

Task task_from_json(const Json& json) {
  json.allow_keys({"task", "boxes", "box_format", "box_units", "scores", "objectness", "classes",
                   "nms", "keypoints", "keypoint_size", "angle", "mask_coefficients",
                   "mask_prototypes", "top_k", "labels"});
  Task task;
  task.kind = json["task"].choice<TaskKind>(task_kind_names);
  for (const auto& [key, field] : selector_keys) {
    if (const Json* selector = json.find(key)) task.*field = selector->string();
  }
  if (const Json* format = json.find("box_format")) {
    task.box_format = format->choice<BoxFormat>(box_format_names);
  }
  if (const Json* units = json.find("box_units")) {
    task.box_units = units->choice<BoxUnits>(box_units_names);
  }
  if (const Json* nms = json.find("nms")) task.nms = nms->boolean();
  if (const Json* size = json.find("keypoint_size")) task.keypoint_size = size->integer(2, 3);
  if (const Json* count = json.find("top_k")) task.top_k = count->integer(1);
  if (const Json* labels = json.find("labels")) task.labels = labels->strings();
  if (task.kind == TaskKind::detect && (task.boxes.empty() || task.scores.empty())) {
    json.reject(R"(is a detect task, so give it both "boxes" and "scores")");
  }
  return task;
}

Json task_to_json(const Task& task) {
  const Task defaults;
  Json json = Json::object({{"task", task_kind_names.at(static_cast<int>(task.kind))}});
  for (const auto& [key, field] : selector_keys) {
    if (!(task.*field).empty()) json.set(key, task.*field);
  }
  if (task.kind == TaskKind::detect || task.box_format != defaults.box_format) {
    json.set("box_format", box_format_names.at(static_cast<int>(task.box_format)));
  }
  if (task.box_units != defaults.box_units) {
    json.set("box_units", box_units_names.at(static_cast<int>(task.box_units)));
  }
  if (!task.nms) json.set("nms", false);
  if (!task.keypoints.empty() || task.keypoint_size != defaults.keypoint_size) {
    json.set("keypoint_size", task.keypoint_size);
  }
  if (task.top_k != defaults.top_k) json.set("top_k", task.top_k);
  if (!task.labels.empty()) json.set("labels", task.labels);
  return json;
}

Task parse_task(std::string_view json, std::string_view origin) {
  return task_from_json(Json::parse(json, origin, ErrorCode::bad_task));
}

std::string to_json(const Task& task) {
  return task_to_json(task).dump();
}

Task read_task(const std::filesystem::path& path) {
  return with_label_file(Json::read(path, ErrorCode::bad_task), FileSet::folder(path.parent_path()),
                         {});
}

Task read_task(const FileSet& files, const std::string& name) {
  return with_label_file(files.read_json(name, ErrorCode::bad_task), files,
                         std::filesystem::path(name).parent_path());
}

}  // namespace amble

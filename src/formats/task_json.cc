#include "formats/task_json.h"

#include <array>
#include <span>

#include "formats/head_json.h"
#include "formats/labels.h"
#include "plan/names.h"

namespace amble {
namespace {

using formats::FileSet;
using json::Json;
using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 4> box_format_names = {"cxcywh", "xyxy", "yxyx", "xywh"};
constexpr std::array<std::string_view, 2> box_units_names = {"pixels", "fraction"};
constexpr std::array<std::string_view, 2> keypoint_format_names = {"xy", "yx"};
constexpr std::array<std::string_view, 3> activation_names = {"none", "sigmoid", "softmax"};
constexpr std::array<std::string_view, 3> background_names = {"none", "first", "last"};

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

Task with_label_file(Json json, const FileSet& files, const std::filesystem::path& folder) {
  if (const Json* labels = json.find("labels"); labels != nullptr && labels->is_string()) {
    const std::string name = folder / labels->string();
    if (!files.contains(name)) {
      labels->reject(
          text("names the file '{}', which is missing; put it beside the task", labels->string()));
    }
    json.set("labels", formats::parse_labels(files.read(name), name, files.label(name)).names);
  }
  return formats::task_from_json(json);
}

float threshold_from_json(const Json& json) {
  const double number = json.number();
  if (number < 0 || number > 1) json.reject(text("is {}, but must be from 0 to 1", number));
  return static_cast<float>(number);
}

GraphNms graph_nms_from_json(const Json& json) {
  json.allow_keys(
      {"conf", "iou", "max_detections", "max_per_class", "multi_label", "class_agnostic"});
  GraphNms nms = {.iou = threshold_from_json(json["iou"])};
  if (const Json* conf = json.find("conf")) nms.conf = threshold_from_json(*conf);
  if (const Json* most = json.find("max_detections")) nms.max_detections = most->integer(1);
  if (const Json* most = json.find("max_per_class")) nms.max_per_class = most->integer(1);
  if (const Json* flag = json.find("multi_label")) nms.multi_label = flag->boolean();
  if (const Json* flag = json.find("class_agnostic")) nms.class_agnostic = flag->boolean();
  return nms;
}

Json graph_nms_to_json(const GraphNms& nms) {
  Json json = Json::object({{"conf", nms.conf}, {"iou", nms.iou}});
  if (nms.max_detections != 0) json.set("max_detections", nms.max_detections);
  if (nms.max_per_class != 0) json.set("max_per_class", nms.max_per_class);
  if (nms.multi_label) json.set("multi_label", true);
  if (nms.class_agnostic) json.set("class_agnostic", true);
  return json;
}

// A new kind of task needs a case here, and a name in plan::task_kind_names.
void require_fitting_keys(const Json& json, const Task& task) {
  switch (task.kind) {
    case TaskKind::detect:
      if (task.head && (!task.boxes.empty() || !task.scores.empty())) {
        json.reject(R"(has a "head", which finds the boxes; leave out "boxes" and "scores")");
      }
      if (!task.head && (task.boxes.empty() || task.scores.empty())) {
        json.reject(R"(is a detect task, so give it both "boxes" and "scores", or a "head")");
      }
      break;
    case TaskKind::classify:
    case TaskKind::segment:
    case TaskKind::raw:
      if (task.head) json.reject(R"(has a "head", which goes only in a detect task)");
      break;
  }
}

// Leaves `value` as it is if the key is absent.
template <typename Enum>
void read_choice(const Json& json, std::string_view key, Names names, Enum& value) {
  if (const Json* member = json.find(key)) value = member->choice<Enum>(names);
}

template <typename Enum>
std::string_view name_of(Enum value, Names names) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= names.size()) fail(ErrorCode::bad_task, "the task holds an unknown enumerator");
  return names[index];
}

}  // namespace

Task formats::task_from_json(const Json& json) {
  // clang-format off
  json.allow_keys({"task", "head", "boxes", "box_format", "box_units", "scores", "activation",
                   "background", "objectness", "classes", "nms", "graph_nms", "keypoints",
                   "keypoint_size", "keypoint_units", "keypoint_format", "angle",
                   "mask_coefficients", "mask_prototypes", "independent_planes", "top_k", "labels"});
  // clang-format on
  Task task;
  task.kind = json["task"].choice<TaskKind>(plan::task_kind_names);
  if (const Json* head = json.find("head")) task.head = head_from_json(*head);
  for (const auto& [key, field] : selector_keys) {
    if (const Json* selector = json.find(key)) task.*field = selector->string();
  }
  read_choice(json, "box_format", box_format_names, task.box_format);
  read_choice(json, "box_units", box_units_names, task.box_units);
  read_choice(json, "activation", activation_names, task.activation);
  read_choice(json, "background", background_names, task.background);
  read_choice(json, "keypoint_format", keypoint_format_names, task.keypoint_format);
  if (const Json* units = json.find("keypoint_units")) {
    task.keypoint_units = units->choice<BoxUnits>(box_units_names);
  }
  if (const Json* nms = json.find("nms")) task.nms = nms->boolean();
  if (const Json* nms = json.find("graph_nms")) task.graph_nms = graph_nms_from_json(*nms);
  if (const Json* size = json.find("keypoint_size")) task.keypoint_size = size->integer(2, 3);
  if (const Json* flag = json.find("independent_planes")) task.independent_planes = flag->boolean();
  if (const Json* count = json.find("top_k")) task.top_k = count->integer(1);
  if (const Json* labels = json.find("labels")) {
    task.labels = labels->is_object() ? labels_from_json(*labels, R"(the task's "labels")").names
                                      : labels->strings();
  }
  require_fitting_keys(json, task);
  return task;
}

// Keys at their defaults are left out, so that a task which uses nothing new can be read by an
// earlier release.
Json formats::task_to_json(const Task& task) {
  const Task defaults;
  Json json = Json::object({{"task", name_of(task.kind, plan::task_kind_names)}});
  const auto set_if_changed = [&](std::string_view key, auto field, Names names) {
    if (task.*field != defaults.*field) json.set(key, name_of(task.*field, names));
  };
  if (task.head) json.set("head", head_to_json(*task.head));
  for (const auto& [key, field] : selector_keys) {
    if (!(task.*field).empty()) json.set(key, task.*field);
  }
  if (!task.boxes.empty() || task.box_format != defaults.box_format) {
    json.set("box_format", name_of(task.box_format, box_format_names));
  }
  set_if_changed("box_units", &Task::box_units, box_units_names);
  set_if_changed("activation", &Task::activation, activation_names);
  set_if_changed("background", &Task::background, background_names);
  if (!task.nms) json.set("nms", false);
  if (task.graph_nms) json.set("graph_nms", graph_nms_to_json(*task.graph_nms));
  if (!task.keypoints.empty() || task.keypoint_size != defaults.keypoint_size) {
    json.set("keypoint_size", task.keypoint_size);
  }
  if (task.keypoint_units) {
    json.set("keypoint_units", name_of(*task.keypoint_units, box_units_names));
  }
  set_if_changed("keypoint_format", &Task::keypoint_format, keypoint_format_names);
  if (task.independent_planes) json.set("independent_planes", *task.independent_planes);
  if (task.top_k != defaults.top_k) json.set("top_k", task.top_k);
  if (!task.labels.empty()) json.set("labels", task.labels);
  return json;
}

Task parse_task(std::string_view json, std::string_view origin) {
  return formats::task_from_json(Json::parse(json, origin, ErrorCode::bad_task));
}

std::string to_json(const Task& task) {
  return formats::task_to_json(task).dump();
}

Task formats::read_task(const std::filesystem::path& path) {
  return with_label_file(Json::read(path, ErrorCode::bad_task), FileSet::folder(path.parent_path()),
                         {});
}

Task formats::read_task(const FileSet& files, const std::string& name) {
  return with_label_file(files.read_json(name, ErrorCode::bad_task), files,
                         std::filesystem::path(name).parent_path());
}

}  // namespace amble

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "amble/export.h"

namespace amble {

enum class TaskKind { detect, classify, segment, raw };
enum class BoxFormat { cxcywh, xyxy };
enum class BoxUnits { pixels, fraction };

/// What the user wants from a graph's outputs. The strings are selectors such as
/// "output0[0, 4:84, *]", empty where unused. docs/tasks.md describes each field.
struct Task {
  TaskKind kind = TaskKind::raw;
  std::string boxes;
  BoxFormat box_format = BoxFormat::cxcywh;
  BoxUnits box_units = BoxUnits::pixels;
  std::string scores;
  std::string objectness;
  std::string classes;
  bool nms = true;
  std::string keypoints;
  int keypoint_size = 3;
  std::string angle;
  std::string mask_coefficients;
  std::string mask_prototypes;
  int top_k = 5;
  std::vector<std::string> labels;

  bool operator==(const Task&) const = default;
};

/// Reads a task from JSON text. Errors call the text `origin`.
AMBLE_API Task parse_task(std::string_view json, std::string_view origin = "the task");

/// JSON text that parse_task reads back as `task`.
AMBLE_API std::string to_json(const Task& task);

}  // namespace amble

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amble/export.h"
#include "amble/head.h"

namespace amble {

enum class TaskKind { detect, classify, segment, raw };

/// What the four columns of a box hold.
enum class BoxFormat {
  cxcywh,  ///< The centre, then the width and height.
  xyxy,    ///< Left, top, right, bottom.
  yxyx,    ///< Top, left, bottom, right.
  xywh,    ///< Left, top, width, height.
};

/// Whether coordinates are in the pixels of the network's input, or in fractions of its sides.
enum class BoxUnits { pixels, fraction };

/// Which coordinate of a keypoint comes first in the graph's output. Results always have x first.
enum class KeypointFormat { xy, yx };

/// What turns the selected scores into probabilities, where the graph gives logits.
enum class ScoreActivation { none, sigmoid, softmax };

/// Which of the selected scores stands for "no object". It takes part in a softmax, but is never a
/// result, and classes are numbered without it.
enum class Background { none, first, last };

/// The settings of an NMS that a model had in its graph, and that the decoder runs in its place.
/// DecodeOptions apply to what it keeps, as they would to the outputs of the whole graph.
struct GraphNms {
  float conf = 0;  ///< Only scores above this take part.
  float iou = 0;
  int max_detections = 0;  ///< 0 for no limit.
  int max_per_class = 0;   ///< 0 for no limit.
  bool multi_label = false;
  bool class_agnostic = false;

  bool operator==(const GraphNms&) const = default;
};

/// What the user wants from a graph's outputs. The strings are selectors such as
/// "output0[0, 4:84, *]", empty where unused. docs/reference/tasks.md describes each field.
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

  std::optional<BoxUnits> keypoint_units;  ///< If not set, they are those of the boxes.
  KeypointFormat keypoint_format = KeypointFormat::xy;
  ScoreActivation activation = ScoreActivation::none;
  Background background = Background::none;
  /// segment: each plane is a mask of its own, so that a pixel may be in several or in none. If not
  /// set, compiling a model sets it from the graph; a decoder takes it as false.
  std::optional<bool> independent_planes;
  std::optional<GraphNms> graph_nms;
  /// How to decode outputs that are raw heads. Loading turns it into a tail and selectors.
  std::optional<Head> head;

  bool operator==(const Task&) const = default;
};

/// Reads a task from JSON text. Errors call the text `origin`.
AMBLE_API Task parse_task(std::string_view json, std::string_view origin = "the task");

/// JSON text that parse_task reads back as `task`.
AMBLE_API std::string to_json(const Task& task);

}  // namespace amble

#include "infer/trial/objections.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "base/element.h"
#include "base/error.h"
#include "host/program/selector.h"

namespace amble::infer {
namespace {

using host::Role;

constexpr float sure_conf = 0.6f;
constexpr int enough_objects = 5;
// So many pictures with objects are enough to judge a task.
constexpr int enough_pictures = 4;
constexpr std::size_t boxes_per_picture = 10;
constexpr std::size_t objects_per_picture = 3;
// Quantized probabilities pass 1 a little, and some graphs pad their scores with -1.
constexpr float highest_probability = 1.15f;
constexpr float lowest_probability = -1.05f;
constexpr std::size_t crowd = 100;

struct Span {
  float low = std::numeric_limits<float>::infinity();
  float high = -std::numeric_limits<float>::infinity();
  bool whole = true;  // Whether all are whole numbers.
};

std::vector<host::NamedShape> shapes_of(const std::vector<Tensor>& outputs) {
  std::vector<host::NamedShape> shapes;
  shapes.reserve(outputs.size());
  for (const Tensor& output : outputs) shapes.push_back({output.name, output.shape});
  return shapes;
}

Span span_of(const host::Cells& cells, const std::vector<Tensor>& outputs) {
  Span span;
  if (cells.columns.empty()) return span;
  const auto values = elements<float>(*std::ranges::find(outputs, cells.tensor, &Tensor::name));
  for (const std::int32_t row : cells.rows) {
    for (const std::int32_t column : cells.columns) {
      const float value = values[row + column];
      if (value < span.low) span.low = value;
      if (value > span.high) span.high = value;
      span.whole = span.whole && !(value > std::floor(value));
    }
  }
  return span;
}

std::string objection_to_probabilities(std::string_view key, const Span& span) {
  if (span.low >= lowest_probability && span.high <= highest_probability) return {};
  return text("its \"{}\" run from {:.3g} to {:.3g}, and so are not probabilities", key, span.low,
              span.high);
}

bool has_empty_output(const std::vector<Tensor>& outputs) {
  return std::ranges::any_of(outputs, [](const Tensor& output) { return output.bytes.empty(); });
}

std::string objection_to_columns(const Task& task, const std::vector<Tensor>& outputs) {
  if (has_empty_output(outputs)) return {};
  const host::ByRole<host::Cells> cells = host::detection_cells(task, shapes_of(outputs));
  if (!span_of(cells[Role::classes], outputs).whole) return "its \"classes\" are not whole numbers";
  if (task.activation != ScoreActivation::none) return {};
  std::string words = objection_to_probabilities("scores", span_of(cells[Role::scores], outputs));
  if (!words.empty()) return words;
  return objection_to_probabilities("objectness", span_of(cells[Role::objectness], outputs));
}

// Whether there are as many detections as the decoder gives, or very many from most of the rows.
bool is_crowded(const Task& task, const Results& results, const std::vector<Tensor>& outputs) {
  const std::size_t count = results.scores.size();
  if (count < crowd) return false;
  const std::size_t rows = host::detection_cells(task, shapes_of(outputs))[Role::boxes].rows.size();
  return 2 * count > rows || std::ssize(results.scores) >= DecodeOptions().max_detections;
}

// Counts what is wrong with the best boxes of each picture.
class BoxFaults {
 public:
  explicit BoxFaults(Size size) : width_(size.width), height_(size.height) {}

  void add(const Results& results) {
    for (std::size_t i = 0; i < std::min(results.boxes.size(), boxes_per_picture); ++i) {
      const Box& box = results.boxes[i];
      const float side = std::max(std::abs(box.x1 - box.x0), std::abs(box.y1 - box.y0));
      ++boxes_;
      if (box.x1 < box.x0 || box.y1 < box.y0) ++inside_out_;
      if (side < std::min(1.5f, width_ / 32)) ++tiny_;
      if (box.x1 > 2 * width_ || box.y1 > 2 * height_ || box.x0 > width_ || box.y0 > height_ ||
          box.x1 < 0 || box.y1 < 0) {
        ++outside_;
      }
      if (results.keypoint_count > 0 && !has_near_keypoints(results, i)) ++far_keypoints_;
    }
  }

  Objection objection() const {
    const auto of_best = [&](int count, std::string_view fault) {
      return text("{} of its {} best boxes {}", count, boxes_, fault);
    };
    if (2 * tiny_ > boxes_) return {of_best(tiny_, "are about one pixel wide")};
    if (3 * inside_out_ > boxes_) return {of_best(inside_out_, "are inside out"), true};
    if (2 * outside_ > boxes_) return {of_best(outside_, "lie far outside the picture"), true};
    if (2 * far_keypoints_ > boxes_) {
      return {of_best(far_keypoints_, "are far from their keypoints"), true};
    }
    return {};
  }

 private:
  // Most points must lie within half of the box's size from it, and not all on one spot. Points
  // that the model does not see may lie anywhere.
  static bool has_near_keypoints(const Results& results, std::size_t index) {
    const Box& box = results.boxes[index];
    const float reach = std::max(box.x1 - box.x0, box.y1 - box.y0) / 2;
    const float* point = &results.keypoints[index * results.keypoint_count * results.keypoint_size];
    int seen = 0;
    int near = 0;
    int at_origin = 0;
    for (int k = 0; k < results.keypoint_count; ++k, point += results.keypoint_size) {
      if (results.keypoint_size == 3 && point[2] < 0.5f) continue;
      ++seen;
      if (point[0] >= box.x0 - reach && point[0] <= box.x1 + reach && point[1] >= box.y0 - reach &&
          point[1] <= box.y1 + reach) {
        ++near;
      }
      if (std::abs(point[0]) < 1.5f && std::abs(point[1]) < 1.5f) ++at_origin;
    }
    return 2 * near >= seen && (seen < 2 || at_origin < seen);
  }

  float width_;
  float height_;
  int boxes_ = 0;
  int tiny_ = 0;
  int inside_out_ = 0;
  int outside_ = 0;
  int far_keypoints_ = 0;
};

Objection objection_to_detection(const Task& task, Trial& trial) {
  TaskReader reader(trial, task);
  BoxFaults faults(trial.settings().size);
  const int pictures = std::min(trial.affordable_pictures(2), trial.photos().originals());
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  bool always_crowded = true;
  for (int picture = 0, lively = 0; picture < pictures && lively < enough_pictures; ++picture) {
    const Outputs outputs = trial.outputs(picture);
    const std::string words = objection_to_columns(task, *outputs);
    if (!words.empty()) return {words};
    const Results results = reader.read(picture, Change::none, usual_conf);
    if (!results.scores.empty()) ++lively;
    always_crowded = always_crowded && is_crowded(task, results, *outputs);
    fewest = std::min(fewest, results.scores.size());
    faults.add(results);
  }
  if (always_crowded) return {text("it gives {} or more detections on every photo", fewest)};
  return faults.objection();
}

bool is_thresholded(const Task& task, const host::Cells& planes) {
  return task.classes.empty() &&
         (planes.columns.size() == 1 || task.independent_planes.value_or(false));
}

// A classifier's scores, and planes that compete for each pixel, may be logits.
std::string objection_to_tensor(const Task& task, Trial& trial) {
  const Outputs outputs = trial.outputs(0);
  if (has_empty_output(*outputs)) return {};
  const host::TensorCells image = host::tensor_cells(task, shapes_of(*outputs))[0];
  const host::Cells& cells = image.cells;
  const Span span = span_of(cells, *outputs);
  if (span.low > span.high) return "none of the values that it reads is a number";
  if (task.kind != TaskKind::segment) return {};
  const Shape& shape = image.sheet.shape;
  const Size size = trial.settings().size;
  const auto like_input = [&](std::int64_t height, std::int64_t width) {
    return height > 1 && height * size.width == width * size.height;
  };
  if (like_input(shape[0], shape[1]) && !like_input(shape[1], shape[2])) {
    return text("it reads {} classes on {}x{} pixels, so the output has its channels last",
                shape[0], shape[2], shape[1]);
  }
  if (!task.classes.empty()) return span.whole ? "" : "its \"classes\" are not whole numbers";
  if (!is_thresholded(task, cells) || task.activation != ScoreActivation::none) return {};
  return objection_to_probabilities("scores", span);
}

float best_overlap(const Box& expected, const Results& results) {
  float best = 0;
  for (std::size_t i = 0; i < std::min(results.boxes.size(), 3 * boxes_per_picture); ++i) {
    best = std::max(best, overlap(expected, results.boxes[i]));
  }
  return best;
}

void add_object(Following& following, float overlap, float chance) {
  ++following.objects;
  if (overlap > 0.6f) ++following.followed;
  following.overlap += (overlap - following.overlap) / following.objects;
  following.chance += (chance - following.chance) / following.objects;
}

}  // namespace

Objection objection_to(const Task& task, Trial& trial) {
  if (task.kind == TaskKind::raw) return {};
  return task.kind == TaskKind::detect ? objection_to_detection(task, trial)
                                       : Objection{objection_to_tensor(task, trial)};
}

bool reads_logits(const Task& task, Trial& trial) {
  const Outputs outputs = trial.outputs(0);
  if (task.activation != ScoreActivation::none || has_empty_output(*outputs)) return false;
  if (task.kind != TaskKind::detect && task.kind != TaskKind::segment) return false;
  const host::Cells cells = task.kind == TaskKind::detect
                                ? host::detection_cells(task, shapes_of(*outputs))[Role::scores]
                                : host::tensor_cells(task, shapes_of(*outputs))[0].cells;
  if (task.kind == TaskKind::segment && !is_thresholded(task, cells)) return false;
  return span_of(cells, *outputs).low < lowest_probability;
}

bool repeats_objects(const Task& task, Trial& trial) {
  TaskReader reader(trial, task);
  int balance = 0;
  for (int picture = 0; picture < std::min(trial.affordable_pictures(2), enough_pictures);
       ++picture) {
    const Results results = reader.read(picture, Change::none, usual_conf);
    if (results.scores.empty()) continue;
    bool repeated = false;
    for (std::size_t i = 1; i < results.scores.size(); ++i) {
      repeated = repeated || (results.classes[i] == results.classes[0] &&
                              results.scores[i] > 0.75f * results.scores[0] &&
                              overlap(results.boxes[0], results.boxes[i]) > 0.7f);
    }
    balance += repeated ? 1 : -1;
  }
  return balance >= 0;
}

Following following_of(const Task& task, Trial& trial) {
  // An oriented box may come back with its sides swapped.
  if (task.kind != TaskKind::detect || !task.angle.empty() || !trial.photos().can_change()) {
    return {};
  }
  TaskReader reader(trial, task);
  Following all;
  Following sure{.sure = true};
  const int pictures = trial.affordable_pictures(2);
  for (int picture = 0, lively = 0; picture < pictures && sure.objects < enough_objects;
       ++picture) {
    const Results before = reader.read(picture, Change::none, usual_conf);
    if (before.scores.empty()) continue;
    if (before.scores[0] < sure_conf && ++lively > enough_pictures) continue;
    const Results after = reader.read(picture, Change::moved, faint_conf);
    const Results unmoved = reader.read(picture, Change::none, faint_conf);
    for (std::size_t i = 0; i < std::min(before.scores.size(), objects_per_picture); ++i) {
      const auto alike = std::ranges::find(after.classes, before.classes[i]);
      if (alike == after.classes.end()) continue;
      const Box expected = moved_box(before.boxes[i], trial.settings().size);
      const float best = best_overlap(expected, after);
      const float chance = best_overlap(expected, unmoved);
      add_object(all, best, chance);
      if (std::min(before.scores[i], after.scores[alike - after.classes.begin()]) >= sure_conf) {
        add_object(sure, best, chance);
      }
    }
  }
  return sure.objects >= 2 ? sure : all;
}

}  // namespace amble::infer

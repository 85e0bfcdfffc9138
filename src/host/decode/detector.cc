#include "host/decode/detector.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "host/decode/options.h"

namespace amble::host {
namespace {

using kernels::Frame;

// Boxes are computed for this many candidates at a time, so that work stops soon after the last
// detection is found.
constexpr std::size_t boxes_at_once = 512;

std::vector<std::shared_ptr<const BoundSegment>> bind_segments(const Sheet& sheet,
                                                               std::span<const BoundInput> inputs) {
  std::vector<std::shared_ptr<const BoundSegment>> segments;
  segments.reserve(sheet.segments.size());
  for (const Segment& segment : sheet.segments) segments.push_back(bind_segment(segment, inputs));
  return segments;
}

Box corners_of(BoxFormat format, const float* numbers) {
  const auto [a, b, c, d] = std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
  switch (format) {
    case BoxFormat::cxcywh:
      return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
    case BoxFormat::yxyx:
      return {b, a, d, c};
    case BoxFormat::xywh:
      return {a, b, a + c, b + d};
    case BoxFormat::xyxy:
      break;
  }
  return {a, b, c, d};
}

// ONNX's NonMaxSuppression takes any two opposite corners.
Box with_sorted_corners(const Box& box) {
  return {std::min(box.x0, box.x1), std::min(box.y0, box.y1), std::max(box.x0, box.x1),
          std::max(box.y0, box.y1)};
}

void check_graph_nms(const GraphNms& nms, bool oriented) {
  const auto is_threshold = [](float number) { return number >= 0 && number <= 1; };
  if (!is_threshold(nms.conf) || !is_threshold(nms.iou) || nms.max_detections < 0 ||
      nms.max_per_class < 0) {
    fail(
        ErrorCode::bad_task,
        R"(the task's "graph_nms" is out of range; give thresholds from 0 to 1, and no negative limit)");
  }
  if (oriented) {
    fail(
        ErrorCode::bad_task,
        R"("graph_nms" compares upright boxes, but the task has an "angle"; use "nms" in its place)");
  }
}

}  // namespace

Detector::Detector(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task)
    : Detector(program, bind_segments(program.detections, inputs), task) {
  if (program.detections.width(Role::coefficients) > 0) masks_.emplace(program.tensors[0], inputs);
}

Detector::Detector(const RowProgram& program, const Segments& segments, const Task& task)
    : finder_(segments, program.selection),
      box_format_(task.box_format),
      box_units_(task.box_units),
      nms_(task.nms),
      graph_nms_(task.graph_nms),
      oriented_(program.detections.width(Role::angle) > 0),
      keypoint_size_(task.keypoint_size),
      keypoint_columns_(program.detections.width(Role::keypoints)),
      keypoint_units_(task.keypoint_units.value_or(task.box_units)),
      keypoint_format_(task.keypoint_format) {
  if (keypoint_columns_ > 0 && (keypoint_size_ < 2 || keypoint_columns_ % keypoint_size_ != 0)) {
    fail(ErrorCode::bad_task,
         "the task's \"keypoint_size\" is {}, but the model has {} keypoint columns; correct it",
         keypoint_size_, keypoint_columns_);
  }
  if (graph_nms_) check_graph_nms(*graph_nms_, oriented_);
  parts_.reserve(segments.size());
  for (const auto& segment : segments) {
    parts_.push_back({Routine(segment, {Role::boxes, Role::angle}),
                      Routine(segment, {Role::keypoints, Role::coefficients})});
  }
}

// The graph's NMS must also see the classes that the options leave out, as their boxes can suppress
// others and count towards its limit. It need not see scores below every threshold of the options,
// since a box has no effect on a better one.
CandidateFinder::Query Detector::query_for(const DecodeOptions& options) const {
  const float threshold = lowest_threshold(options);
  if (graph_nms_) {
    return {std::max(threshold, graph_nms_->conf), graph_nms_->multi_label, options.max_detections};
  }
  const bool filters = !options.classes.empty() || !options.class_conf.empty();
  return {threshold, options.multi_label, options.max_detections, filters ? &options : nullptr};
}

void Detector::compute(const Frame& frame, Routine Part::* routine,
                       std::span<const Candidate> candidates, std::vector<float>& values) {
  const std::size_t width = (parts_[0].*routine).width();
  values.resize(candidates.size() * width);
  std::array<std::int32_t, kernels::lane_count> rows;
  std::array<std::size_t, kernels::lane_count> owners;
  for (int segment = 0; segment < std::ssize(parts_); ++segment) {
    Routine& steps = parts_[segment].*routine;
    for (std::size_t next = 0; next < candidates.size();) {
      std::size_t count = 0;
      for (; next < candidates.size() && count < kernels::lane_count; ++next) {
        rows[count] = candidates[next].place;
        owners[count] = next;
        count += candidates[next].segment == segment ? 1 : 0;
      }
      if (count == 0) break;
      steps.run(frame, std::span(rows).first(count));
      for (std::size_t column = 0; column < width; ++column) {
        const float* computed = steps.column(static_cast<int>(column));
        for (std::size_t i = 0; i < count; ++i) values[owners[i] * width + column] = computed[i];
      }
    }
  }
}

Box Detector::box_from(const float* numbers) const {
  const Box box = corners_of(box_format_, numbers);
  if (box_units_ == BoxUnits::pixels) return box;
  const auto width = static_cast<float>(mapping_.input.width);
  const auto height = static_cast<float>(mapping_.input.height);
  return {box.x0 * width, box.y0 * height, box.x1 * width, box.y1 * height};
}

bool Detector::is_full(const DecodeOptions& options) const {
  const int graph_limit = graph_nms_ ? graph_nms_->max_detections : 0;
  return std::ssize(kept_) >= options.max_detections ||
         (graph_limit > 0 && std::ssize(graph_kept_) >= graph_limit);
}

bool Detector::graph_keeps(const Candidate& candidate, const Box& box) {
  if (!graph_nms_) return true;
  const GraphNms& nms = *graph_nms_;
  const bool class_is_full = nms.max_per_class > 0 &&
                             std::ssize(graph_kept_) >= nms.max_per_class &&
                             std::ranges::count(graph_kept_, candidate.label) >= nms.max_per_class;
  const int group = nms.class_agnostic ? 0 : candidate.label;
  if (class_is_full || !graph_suppressor_.keep(with_sorted_corners(box), group, nms.iou)) {
    return false;
  }
  graph_kept_.push_back(candidate.label);
  return true;
}

void Detector::suppress(const Frame& frame, std::span<const Candidate> candidates,
                        const DecodeOptions& options, Results& results) {
  const std::size_t width = oriented_ ? 5 : 4;
  const std::size_t at_once = nms_ || graph_nms_ ? boxes_at_once : options.max_detections;
  while (!candidates.empty() && !is_full(options)) {
    const auto batch = candidates.first(std::min(candidates.size(), at_once));
    candidates = candidates.subspan(batch.size());
    compute(frame, &Part::boxes, batch, box_values_);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (is_full(options)) return;
      const Box box = box_from(&box_values_[i * width]);
      if (graph_nms_ && !(graph_keeps(batch[i], box) && is_wanted(options, batch[i]))) continue;
      const float angle = oriented_ ? box_values_[i * width + 4] : 0;
      const int group = options.class_agnostic ? 0 : batch[i].label;
      if (nms_ && oriented_ && !suppressor_.keep(box, angle, group, options.iou)) continue;
      if (nms_ && !oriented_ && !suppressor_.keep(box, group, options.iou)) continue;
      kept_.push_back(batch[i]);
      results.boxes.push_back(box);
      results.scores.push_back(batch[i].score);
      results.classes.push_back(batch[i].label);
      if (oriented_) results.angles.push_back(angle);
    }
  }
}

void Detector::add_details(const Frame& frame, Results& results) {
  const std::size_t width = parts_[0].details.width();
  if (width == 0) return;
  compute(frame, &Part::details, kept_, detail_values_);
  if (keypoint_columns_ == 0) return;
  results.keypoint_size = keypoint_size_;
  results.keypoint_count = keypoint_columns_ / keypoint_size_;
  std::vector<float>& points = results.keypoints;
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    const float* first = &detail_values_[i * width];
    points.insert(points.end(), first, first + keypoint_columns_);
  }
  if (keypoint_format_ == KeypointFormat::yx) {
    for (std::size_t i = 0; i < points.size(); i += keypoint_size_) {
      std::swap(points[i], points[i + 1]);
    }
  }
  if (keypoint_units_ == BoxUnits::pixels) return;
  for (std::size_t i = 0; i < points.size(); i += keypoint_size_) {
    points[i] *= static_cast<float>(mapping_.input.width);
    points[i + 1] *= static_cast<float>(mapping_.input.height);
  }
}

void Detector::detect(const Frame& frame, const DecodeOptions& options, const FrameMapping& mapping,
                      Results& results) {
  mapping_ = mapping;
  suppressor_.clear();
  if (graph_nms_) graph_suppressor_.clear();
  graph_kept_.clear();
  kept_.clear();
  finder_.start(frame, query_for(options));
  while (!is_full(options)) {
    const std::span<const Candidate> candidates = finder_.next_batch(frame);
    if (candidates.empty()) break;
    suppress(frame, candidates, options, results);
  }
  add_details(frame, results);
  move_to_frame(mapping, results);
  if (!masks_) return;
  results.masks.resize(kept_.size());
  make_masks(frame, 0, options.masks ? kept_.size() : 0, results);
}

void Detector::make_masks(const Frame& frame, std::size_t first, std::size_t count,
                          Results& results) {
  const std::size_t width = parts_[0].details.width();
  const float* coefficients =
      count > 0 ? &detail_values_[first * width + keypoint_columns_] : nullptr;
  masks_->make(frame, {std::span(results.boxes).subspan(first, count), coefficients, width},
               mapping_, results.masks.data() + first, results.mask_pixels);
}

void Detector::make_mask(const Frame& frame, std::size_t index, Results& results) {
  if (!masks_ || index >= std::min({kept_.size(), results.masks.size(), results.boxes.size()})) {
    fail(ErrorCode::invalid_argument,
         "the last results have no mask {}; pass the results of this decoder's last call", index);
  }
  make_masks(frame, index, 1, results);
}

std::vector<std::string> Detector::explain(const DecodeOptions& options) const {
  const float threshold = query_for(options).threshold;
  std::vector<std::string> lines = {text("gate at conf {}:", threshold)};
  for (const std::string& line : finder_.explain_gates(threshold)) lines.push_back("  " + line);
  lines.push_back(text("for survivors only: {}, then boxes in {} steps{}{}",
                       finder_.explain_scores(), parts_[0].boxes.step_count(),
                       graph_nms_ ? text(", then the graph's NMS at IoU {}", graph_nms_->iou) : "",
                       nms_ ? ", then NMS" : ""));
  const Selection& selection = finder_.selection();
  if (selection.rows > 0 || selection.pairs > 0) {
    const bool pairs = selection.pairs > 0;
    lines.push_back(text("the graph's TopK is a sort of the survivors that keeps {} {}",
                         pairs ? selection.pairs : selection.rows,
                         pairs ? "pairs of row and class" : "rows"));
  }
  if (keypoint_columns_ > 0) lines.emplace_back("for kept rows only: keypoints");
  if (masks_) lines.emplace_back("for kept rows only: masks, inside their boxes");
  return lines;
}

}  // namespace amble::host

#include "host/decode/detector.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace amble {
namespace {

// Boxes are computed for this many candidates at a time, so that work stops soon after the last
// detection is found.
constexpr std::size_t boxes_at_once = 512;

void check_options(const DecodeOptions& options) {
  const auto is_nan = [](float number) { return std::isnan(number); };
  if (is_nan(options.conf) || std::ranges::any_of(options.class_conf, is_nan)) {
    fail(ErrorCode::invalid_argument, "a score threshold is NaN; give a number such as 0.25");
  }
  if (is_nan(options.iou) || options.iou < 0 || options.max_detections < 0) {
    fail(ErrorCode::invalid_argument, "iou is {} and max_detections is {}; give 0 or more for each",
         options.iou, options.max_detections);
  }
}

float threshold_of(const DecodeOptions& options, int label) {
  const bool has_own = label >= 0 && label < std::ssize(options.class_conf);
  return has_own ? options.class_conf[label] : options.conf;
}

bool wanted(const DecodeOptions& options, const Candidate& candidate) {
  const bool listed =
      options.classes.empty() || std::ranges::count(options.classes, candidate.label) > 0;
  return listed && candidate.score > threshold_of(options, candidate.label);
}

// No wanted detection has a score of this or less.
float lowest_threshold(const DecodeOptions& options) {
  float lowest = options.classes.empty() ? options.conf : INFINITY;
  for (const int label : options.classes) lowest = std::min(lowest, threshold_of(options, label));
  if (!options.classes.empty()) return lowest;
  for (const float threshold : options.class_conf) lowest = std::min(lowest, threshold);
  return lowest;
}

}  // namespace

Detector::Detector(const RowProgram& program, std::span<const Source> sources, const Task& task)
    : selection_(program.selection),
      box_format_(task.box_format),
      box_units_(task.box_units),
      nms_(task.nms),
      oriented_(program.detections.width(Role::angle) > 0),
      keypoint_size_(task.keypoint_size),
      keypoint_columns_(program.detections.width(Role::keypoints)) {
  if (keypoint_columns_ > 0 && (keypoint_size_ < 2 || keypoint_columns_ % keypoint_size_ != 0)) {
    fail(ErrorCode::bad_task,
         "the task's \"keypoint_size\" is {}, but the model has {} keypoint columns; correct it",
         keypoint_size_, keypoint_columns_);
  }
  for (const Segment& segment : program.detections.segments) {
    const auto bound = bind_segment(segment, sources);
    parts_.push_back({Gate(bound), Scorer(bound, static_cast<int>(parts_.size())),
                      Routine(bound, {Role::boxes, Role::angle}),
                      Routine(bound, {Role::keypoints, Role::coefficients})});
  }
  if (program.detections.width(Role::coefficients) > 0) masks_.emplace(program.tensors[0], sources);
}

void Detector::collect(const Frame& frame, const DecodeOptions& options) {
  const float threshold = lowest_threshold(options);
  const bool every_class = options.multi_label || selection_.pairs > 0;
  candidates_.clear();
  survivors_ = 0;
  for (Part& part : parts_) {
    const std::span<const std::int32_t> rows = part.gate.survivors(frame, threshold);
    survivors_ += rows.size();
    part.scorer.score(frame, rows, threshold, every_class, candidates_);
  }
  // The graph's TopK comes before the filters, as it does in the dense graph.
  sorter_.select(candidates_, selection_);
  if (options.classes.empty() && options.class_conf.empty()) return;
  std::erase_if(candidates_, [&](const Candidate& one) { return !wanted(options, one); });
}

void Detector::compute(const Frame& frame, Routine Part::* routine,
                       std::span<const Candidate> candidates, std::vector<float>& values) {
  const std::size_t width = (parts_[0].*routine).width();
  values.resize(candidates.size() * width);
  std::array<std::int32_t, lane_count> rows;
  std::array<std::size_t, lane_count> owners;
  for (int segment = 0; segment < std::ssize(parts_); ++segment) {
    Routine& steps = parts_[segment].*routine;
    for (std::size_t next = 0; next < candidates.size();) {
      std::size_t count = 0;
      for (; next < candidates.size() && count < lane_count; ++next) {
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
  Box box = {numbers[0], numbers[1], numbers[2], numbers[3]};
  if (box_format_ == BoxFormat::cxcywh) {
    box = {box.x0 - box.x1 / 2, box.y0 - box.y1 / 2, box.x0 + box.x1 / 2, box.y0 + box.y1 / 2};
  }
  if (box_units_ == BoxUnits::pixels) return box;
  const auto width = static_cast<float>(mapping_.input.width);
  const auto height = static_cast<float>(mapping_.input.height);
  return {box.x0 * width, box.y0 * height, box.x1 * width, box.y1 * height};
}

void Detector::suppress(const Frame& frame, const DecodeOptions& options, Results& results) {
  const std::size_t most = options.max_detections;
  const std::size_t width = oriented_ ? 5 : 4;
  suppressor_.clear();
  kept_.clear();
  for (std::span<const Candidate> rest = candidates_; !rest.empty() && kept_.size() < most;) {
    const auto batch = rest.first(std::min(rest.size(), nms_ ? boxes_at_once : most));
    rest = rest.subspan(batch.size());
    compute(frame, &Part::boxes, batch, box_values_);
    for (std::size_t i = 0; i < batch.size() && kept_.size() < most; ++i) {
      const Box box = box_from(&box_values_[i * width]);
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
  if (box_units_ == BoxUnits::pixels) return;
  for (std::size_t i = 0; i < points.size(); i += keypoint_size_) {
    points[i] *= static_cast<float>(mapping_.input.width);
    points[i + 1] *= static_cast<float>(mapping_.input.height);
  }
}

void Detector::detect(const Frame& frame, const DecodeOptions& options, const FrameMapping& mapping,
                      Results& results) {
  check_options(options);
  mapping_ = mapping;
  collect(frame, options);
  suppress(frame, options, results);
  add_details(frame, results);
  move_to_frame(mapping, results);
  if (!masks_) return;
  masks_->start_frame();
  results.masks.resize(kept_.size());
  for (std::size_t i = 0; options.masks && i < kept_.size(); ++i) make_mask(frame, i, results);
}

void Detector::make_mask(const Frame& frame, std::size_t index, Results& results) {
  if (!masks_ || index >= std::min({kept_.size(), results.masks.size(), results.boxes.size()})) {
    fail(ErrorCode::invalid_argument,
         "the last results have no mask {}; pass the results of this decoder's last call", index);
  }
  const std::size_t width = parts_[0].details.width();
  const auto details = std::span(detail_values_).subspan(index * width, width);
  results.masks[index] = masks_->make(frame, details.subspan(keypoint_columns_),
                                      results.boxes[index], mapping_, results.mask_pixels);
}

std::vector<std::string> Detector::explain(const DecodeOptions& options) const {
  const float threshold = lowest_threshold(options);
  std::vector<std::string> lines = {text("gate at conf {}:", threshold)};
  for (const Part& part : parts_) lines.push_back("  " + part.gate.explain(threshold));
  const Part& first = parts_[0];
  const std::string scores = first.scorer.compares_codes()
                                 ? "the class by comparing codes"
                                 : text("scores in {} steps", first.scorer.step_count());
  lines.push_back(text("for survivors only: {}, then boxes in {} steps{}", scores,
                       first.boxes.step_count(), nms_ ? ", then NMS" : ""));
  if (selection_.rows > 0 || selection_.pairs > 0) {
    const bool pairs = selection_.pairs > 0;
    lines.push_back(text("the graph's TopK is a sort of the survivors that keeps {} {}",
                         pairs ? selection_.pairs : selection_.rows,
                         pairs ? "pairs of row and class" : "rows"));
  }
  if (keypoint_columns_ > 0) lines.emplace_back("for kept rows only: keypoints");
  if (masks_) lines.emplace_back("for kept rows only: masks, inside their boxes");
  return lines;
}

}  // namespace amble

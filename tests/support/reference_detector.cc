#include "support/reference_detector.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace amble::test {
namespace {

double intersection_over_union(const Box& a, const Box& b) {
  const double width = std::max<double>(0, std::min(a.x1, b.x1) - std::max(a.x0, b.x0));
  const double height = std::max<double>(0, std::min(a.y1, b.y1) - std::max(a.y0, b.y0));
  const auto area = [](const Box& box) {
    return static_cast<double>(box.x1 - box.x0) * (box.y1 - box.y0);
  };
  return width * height / (area(a) + area(b) - width * height);
}

bool nearly_tied(double a, double b) {
  return a != b && std::abs(a - b) < 1e-6;
}

std::vector<int> labels_of(const DenseRow& row, bool multi_label) {
  std::vector<int> labels;
  for (int label = 0; label < std::ssize(row.scores); ++label) {
    if (std::isnan(row.scores[label])) continue;
    if (multi_label || labels.empty()) labels.push_back(label);
    if (!multi_label && row.scores[label] > row.scores[labels[0]]) labels[0] = label;
  }
  return labels;
}

Reference passing(const std::vector<DenseRow>& rows, const DecodeOptions& options) {
  Reference result;
  for (const DenseRow& row : rows) {
    for (const int label : labels_of(row, options.multi_label)) {
      const double score = row.scores[label] * row.objectness;
      const double conf =
          label < std::ssize(options.class_conf) ? options.class_conf[label] : options.conf;
      result.borderline |= std::abs(score - conf) < 1e-6;
      if (!(score > conf)) continue;
      for (const double rival : row.scores) {
        result.borderline |= nearly_tied(rival, row.scores[label]);
      }
      if (!options.classes.empty() && std::ranges::count(options.classes, label) == 0) continue;
      result.detections.push_back({row, score, label});
    }
  }
  return result;
}

void expect_close(float actual, float expected, double tolerance) {
  if (std::isnan(expected) || std::isinf(expected)) {
    EXPECT_FALSE(std::isfinite(actual));
  } else {
    EXPECT_NEAR(actual, expected, tolerance);
  }
}

}  // namespace

Reference detect_densely(const std::vector<DenseRow>& rows, const DecodeOptions& options,
                         bool nms) {
  Reference all = passing(rows, options);
  std::ranges::stable_sort(all.detections, std::greater(), &ReferenceDetection::score);
  Reference kept{.borderline = all.borderline};
  double previous = INFINITY;
  for (const ReferenceDetection& next : all.detections) {
    kept.borderline |= nearly_tied(previous, next.score);
    previous = next.score;
    if (std::ssize(kept.detections) == options.max_detections) break;
    const auto suppresses = [&](const ReferenceDetection& better) {
      if (better.label != next.label && !options.class_agnostic) return false;
      const double overlap = intersection_over_union(better.row.box, next.row.box);
      kept.borderline |= std::abs(overlap - options.iou) < 1e-5;
      return overlap > options.iou;
    };
    if (!nms || std::ranges::none_of(kept.detections, suppresses)) kept.detections.push_back(next);
  }
  return kept;
}

void expect_detections(const Results& results, const Reference& reference) {
  ASSERT_EQ(results.scores.size(), reference.detections.size());
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    const auto& [row, score, label] = reference.detections[i];
    ASSERT_EQ(results.classes[i], label) << "detection " << i;
    expect_close(results.scores[i], static_cast<float>(score), 1e-5);
    for (const auto side : {&Box::x0, &Box::y0, &Box::x1, &Box::y1}) {
      expect_close(results.boxes[i].*side, row.box.*side, 0.02);
    }
    const std::size_t width = results.keypoints.size() / results.scores.size();
    for (std::size_t k = 0; k < width; ++k) {
      expect_close(results.keypoints[i * width + k], row.extras[k],
                   k % results.keypoint_size == 2 ? 1e-4 : 0.02);
    }
  }
}

}  // namespace amble::test

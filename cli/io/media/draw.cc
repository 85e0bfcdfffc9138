#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>
#include <optional>
#include <set>

#include "cli/io/media/opencv.h"

namespace amble::cli {
namespace {

// Steps of the golden angle keep the hues of nearby classes apart.
cv::Vec3b color_of(int class_index) {
  const double hue = std::fmod(0.33 + std::abs(class_index * 0.618034), 1.0) * 6;
  const auto channel = [hue](double turn) {
    const double k = std::fmod(turn + hue, 6.0);
    return cv::saturate_cast<std::uint8_t>(240 - 180 * std::clamp(std::min(k, 4 - k), 0.0, 1.0));
  };
  return {channel(1), channel(3), channel(5)};
}

void tint(cv::Vec3b& pixel, const cv::Vec3b& color) {
  for (int i = 0; i < 3; ++i) pixel[i] = static_cast<std::uint8_t>((pixel[i] + color[i]) / 2);
}

// Keeps any float, NaN included, in a range that OpenCV can draw.
cv::Point to_point(float x, float y) {
  const auto bounded = [](float v) { return cvRound(std::fmin(std::fmax(v, -1e5f), 1e5f)); };
  return {bounded(x), bounded(y)};
}

// The chains of keypoints that are joined, by the number of points: a person as COCO labels one,
// and a hand from the wrist along each finger. python/amble/_drawing.py has the same.
std::vector<std::vector<int>> skeleton_of(int count) {
  if (count == 17) {
    return {{3, 1, 0, 2, 4}, {9, 7, 5, 6, 8, 10}, {15, 13, 11, 12, 14, 16}, {5, 11}, {6, 12}};
  }
  if (count != 21) return {};
  std::vector<std::vector<int>> fingers;
  for (const int k : {1, 5, 9, 13, 17}) fingers.push_back({0, k, k + 1, k + 2, k + 3});
  return fingers;
}

class Painter {
 public:
  Painter(const Results& results, const std::vector<std::string>& labels, cv::Mat canvas)
      : results_(results),
        labels_(labels),
        canvas_(std::move(canvas)),
        pen_(std::max(1, (canvas_.rows + canvas_.cols + 300) / 600)) {}

  void detections() {
    for (std::size_t i = 0; i < results_.masks.size(); ++i) mask(i);
    // The best comes last, so that it lies on top.
    for (std::size_t i = results_.boxes.size(); i-- > 0;) {
      const cv::Point corner = box(i);
      keypoints(i);
      caption(scored_name(i), results_.classes[i], corner - cv::Point(0, line_height()));
    }
  }

  void classes() {
    for (int i = 0; i < std::ssize(results_.scores); ++i) {
      caption(scored_name(i), results_.classes[i], {0, i * line_height()});
    }
  }

  void regions() {
    std::vector<cv::Vec3b> colors;
    std::set<int> present;
    int previous = -1;
    auto pixel = canvas_.begin<cv::Vec3b>();
    for (const std::uint16_t class_index : results_.class_map) {
      cv::Vec3b& target = *pixel++;
      if (class_index == Results::no_class) continue;
      while (colors.size() <= class_index) colors.push_back(color_of(std::ssize(colors)));
      if (class_index != previous) present.insert(class_index);
      previous = class_index;
      tint(target, colors[class_index]);
    }
    int line = 0;
    for (const int shown : present) caption(name(shown), shown, {0, line++ * line_height()});
  }

 private:
  std::string name(int class_index) const {
    const bool named = class_index >= 0 && class_index < std::ssize(labels_);
    return named ? labels_[class_index] : std::to_string(class_index);
  }

  std::string scored_name(std::size_t i) const {
    return name(results_.classes[i]) + cv::format(" %.2f", results_.scores[i]);
  }

  int line_height() const { return 10 + 6 * pen_; }

  // Moves the caption as far as it must to stay on the canvas.
  void caption(const std::string& words, int class_index, cv::Point corner) {
    const int size = line_height() * 3 / 4;
    const int width = cv::getTextSize({}, words, {}, font_, size).width + 6;
    corner.x = std::max(0, std::min(corner.x, canvas_.cols - width));
    corner.y = std::max(0, corner.y);
    cv::rectangle(canvas_, cv::Rect(corner, cv::Size(width, line_height())), color_of(class_index),
                  cv::FILLED);
    cv::putText(canvas_, words, corner + cv::Point(3, size), cv::Scalar(0, 0, 0), font_, size);
  }

  // Returns the first corner.
  cv::Point box(std::size_t i) {
    const Box& b = results_.boxes[i];
    const float angle = results_.angles.empty() ? 0 : results_.angles[i];
    const float cosine = std::cos(angle);
    const float sine = std::sin(angle);
    std::vector<cv::Point> corners;
    for (const cv::Point2f side : {cv::Point2f(-1, -1), {1, -1}, {1, 1}, {-1, 1}}) {
      const float dx = side.x * (b.x1 - b.x0) / 2;
      const float dy = side.y * (b.y1 - b.y0) / 2;
      corners.push_back(to_point((b.x0 + b.x1) / 2 + dx * cosine - dy * sine,
                                 (b.y0 + b.y1) / 2 + dx * sine + dy * cosine));
    }
    cv::polylines(canvas_, corners, true, color_of(results_.classes[i]), pen_, cv::LINE_AA);
    return corners[0];
  }

  void keypoints(std::size_t i) {
    std::vector<std::optional<cv::Point>> shown(results_.keypoint_count);
    for (int k = 0; k < results_.keypoint_count; ++k) {
      const float* point =
          &results_.keypoints[(i * results_.keypoint_count + k) * results_.keypoint_size];
      if (results_.keypoint_size > 2 && point[2] < 0.5f) continue;
      if (std::isfinite(point[0] + point[1])) shown[k] = to_point(point[0], point[1]);
    }
    for (const std::vector<int>& chain : skeleton_of(results_.keypoint_count)) {
      for (std::size_t link = 1; link < chain.size(); ++link) {
        const std::optional<cv::Point>& start = shown[chain[link - 1]];
        const std::optional<cv::Point>& end = shown[chain[link]];
        if (start && end) cv::line(canvas_, *start, *end, color_of(chain[link]), pen_, cv::LINE_AA);
      }
    }
    for (int k = 0; const std::optional<cv::Point>& point : shown) {
      if (point) cv::circle(canvas_, *point, pen_ + 2, color_of(k), cv::FILLED, cv::LINE_AA);
      ++k;
    }
  }

  void mask(std::size_t i) {
    const Mask& window = results_.masks[i];
    const cv::Vec3b color = color_of(results_.classes[i]);
    const std::uint8_t* set = results_.mask_pixels.data() + window.offset;
    for (int y = window.y; y < window.y + window.height; ++y) {
      for (int x = window.x; x < window.x + window.width; ++x) {
        if (*set++ != 0) tint(canvas_.at<cv::Vec3b>(y, x), color);
      }
    }
  }

  const Results& results_;
  const std::vector<std::string>& labels_;
  cv::Mat canvas_;
  int pen_;
  cv::FontFace font_{"sans"};
};

}  // namespace

void draw_results(const Results& results, const std::vector<std::string>& labels, cv::Mat canvas) {
  const bool fits = results.size == Size{canvas.cols, canvas.rows};
  Painter painter(results, labels, std::move(canvas));
  switch (results.task) {
    case TaskKind::classify:
      painter.classes();
      break;
    case TaskKind::detect:
      if (fits) painter.detections();
      break;
    case TaskKind::segment:
      if (fits) painter.regions();
      break;
    case TaskKind::raw:
      break;
  }
}

}  // namespace amble::cli

#include "verify/compare_results.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"

namespace amble::verifier {
namespace {

using compiler::mask_holds;

constexpr double mask_tolerance = 0.005;

bool near(double a, double b, double tolerance) {
  return a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b));
}

// Whether b's mask has the pixels of a's, but for those on the edge of the window.
bool covers(const Results& a, const Mask& own, const Results& b, const Mask& other) {
  double set = 0;
  double missing = 0;
  for (int y = own.y + 1; y + 1 < own.y + own.height; ++y) {
    for (int x = own.x + 1; x + 1 < own.x + own.width; ++x) {
      if (!mask_holds(a, own, x, y)) continue;
      ++set;
      missing += mask_holds(b, other, x, y) ? 0 : 1;
    }
  }
  return missing <= mask_tolerance * set;
}

bool same_result(const Results& a, std::size_t i, const Results& b, std::size_t j, Slack slack) {
  if (a.classes[i] != b.classes[j] || !near(a.scores[i], b.scores[j], slack.score)) return false;
  if (a.task != TaskKind::detect) return true;
  for (const float Box::* side : {&Box::x0, &Box::y0, &Box::x1, &Box::y1}) {
    if (!near(a.boxes[i].*side, b.boxes[j].*side, slack.pixel)) return false;
  }
  if (a.angles.empty() != b.angles.empty() || a.masks.empty() != b.masks.empty()) return false;
  if (!a.angles.empty() && !near(a.angles[i], b.angles[j], slack.confidence)) return false;
  const int length = a.keypoint_count * a.keypoint_size;
  if (length != b.keypoint_count * b.keypoint_size) return false;
  for (int k = 0; k < length; ++k) {
    const float tolerance = k % a.keypoint_size == 2 ? slack.confidence : slack.pixel;
    if (!near(a.keypoints[i * length + k], b.keypoints[j * length + k], tolerance)) return false;
  }
  return a.masks.empty() || covers(a, a.masks[i], b, b.masks[j]);
}

// Counts the results of `a` above `least` that match none of `b`.
template <typename Match>
void count_unmatched(const Results& a, const Results& b, float least, Match match, Tally& tally) {
  for (std::size_t i = 0; i < a.scores.size(); ++i) {
    if (a.scores[i] <= least) continue;
    bool found = false;
    for (std::size_t j = 0; j < b.scores.size() && !found; ++j) found = match(a, i, b, j);
    ++tally.total;
    tally.differing += found ? 0 : 1;
  }
}

}  // namespace

void count_differences(const Results& a, const Results& b, float conf, Slack slack, Tally& tally) {
  // A result that ties with the threshold, or with the last of a list that was cut, may go either
  // way.
  float least = a.task == TaskKind::detect ? conf + slack.score : -INFINITY;
  if (a.scores.size() > 1 && a.scores.size() == b.scores.size() && a.task == TaskKind::classify) {
    least = a.scores.back() + slack.score;
  }
  const auto same = [&](const Results& x, std::size_t i, const Results& y, std::size_t j) {
    return same_result(x, i, y, j, slack);
  };
  count_unmatched(a, b, least, same, tally);
  count_unmatched(b, a, least, same, tally);
  const auto same_tensor = [&](const Tensor& x, const Tensor& y) {
    const auto close = [&](double p, double q) {
      return near(p, q, slack.confidence * (1 + std::abs(p)));
    };
    return std::ranges::equal(to_doubles(x), to_doubles(y), close);
  };
  for (std::size_t i = 0; i < a.tensors.size(); ++i) {
    ++tally.total;
    tally.differing += i < b.tensors.size() && same_tensor(a.tensors[i], b.tensors[i]) ? 0 : 1;
  }
}

void count_changed_pixels(const Results& a, const Results& b, const Tensor* scores, float tie,
                          Tally& tally) {
  const std::size_t area = a.class_map.size();
  const Shape plane = {a.size.height, a.size.width};
  const auto has_plane_at = [&](int axis) {
    return scores != nullptr && scores->type == ElementType::float32 && scores->shape.size() == 4 &&
           scores->shape[0] == 1 &&
           std::equal(plane.begin(), plane.end(), scores->shape.begin() + axis);
  };
  const bool planar = has_plane_at(2);
  const std::size_t classes = planar || has_plane_at(1) ? scores->shape[planar ? 1 : 3] : 0;
  const auto score = [&](std::size_t pixel, std::size_t label) {
    return label < classes
               ? elements<float>(*scores)[planar ? label * area + pixel : pixel * classes + label]
               : NAN;
  };
  tally.total += static_cast<double>(area);
  for (std::size_t pixel = 0; pixel < area; ++pixel) {
    const std::size_t own = a.class_map[pixel];
    const std::size_t other = pixel < b.class_map.size() ? b.class_map[pixel] : Results::no_class;
    const bool same = own == other || std::abs(score(pixel, own) - score(pixel, other)) <= tie;
    tally.differing += same ? 0 : 1;
  }
}

}  // namespace amble::verifier

#include "same_results.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"

namespace amble::bench {
namespace {

constexpr double score_tolerance = 1e-5;
constexpr double pixel_tolerance = 0.02;
constexpr double mask_tolerance = 0.005;
// Long sums are added in another order on each side.
constexpr double tensor_tolerance = 1e-3;

bool are_close(const std::vector<float>& a, const std::vector<float>& b, double tolerance) {
  return std::ranges::equal(a, b, [=](float x, float y) { return std::abs(x - y) <= tolerance; });
}

bool same_box(const Box& a, const Box& b) {
  return are_close({a.x0, a.y0, a.x1, a.y1}, {b.x0, b.y0, b.x1, b.y1}, pixel_tolerance);
}

bool same_masks(const Results& a, const Results& b) {
  if (a.masks != b.masks || a.mask_pixels.size() != b.mask_pixels.size()) return false;
  double set = 0;
  double different = 0;
  for (std::size_t i = 0; i < a.mask_pixels.size(); ++i) {
    set += a.mask_pixels[i];
    different += a.mask_pixels[i] ^ b.mask_pixels[i];
  }
  return different <= mask_tolerance * set;
}

bool same_tensor(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(to_doubles(a), to_doubles(b), [&](double x, double y) {
    return std::abs(x - y) <= (is_floating(a.type) ? tensor_tolerance * (1 + std::abs(x)) : 0);
  });
}

}  // namespace

std::string first_difference(const Results& a, const Results& b) {
  if (!are_close(a.scores, b.scores, score_tolerance)) return "scores";
  if (a.classes != b.classes) return "classes";
  if (!std::ranges::equal(a.boxes, b.boxes, same_box)) return "boxes";
  if (!are_close(a.keypoints, b.keypoints, pixel_tolerance)) return "keypoints";
  if (!same_masks(a, b)) return "masks";
  return std::ranges::equal(a.tensors, b.tensors, same_tensor) ? "" : "tensors";
}

}  // namespace amble::bench

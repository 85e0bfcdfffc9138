#include "host/decode/view_mapping.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/placement.h"
#include "kernels/copy_matrix.h"

namespace amble::host {
namespace {

// Where a point of the view lies in the frame. Whole numbers are the edges between pixels.
template <typename T>
std::pair<T, T> point_in_frame(const View& view, T x, T y) {
  const auto [left, top, width, height] = view.area;
  if (view.turn == 90) return {left + y, top + height - x};
  if (view.turn == 180) return {left + width - x, top + height - y};
  if (view.turn == 270) return {left + width - y, top + x};
  return {left + x, top + y};
}

// Copies dense pixels of `size`, undoing a turn, to rows that lie `stride` elements apart.
template <typename T>
void copy_turned_back(const T* from, Size size, int turn, T* to, std::int64_t stride) {
  const std::int64_t width = size.width;
  const std::int64_t height = size.height;
  if (turn % 180 == 0) {
    for (std::int64_t y = 0; y < height; ++y, from += width) {
      if (turn == 0) std::copy_n(from, width, to + y * stride);
      if (turn == 180) std::reverse_copy(from, from + width, to + (height - 1 - y) * stride);
    }
    return;
  }
  // A quarter turn is a transpose whose source or destination is read from the bottom up.
  constexpr std::int64_t bytes = sizeof(T);
  kernels::Matrix source = {reinterpret_cast<const std::byte*>(from), width * bytes, bytes};
  kernels::Matrix target = {reinterpret_cast<std::byte*>(to), stride * bytes, bytes};
  if (turn == 90) target = {target.at(width - 1, 0), -target.row_stride, bytes};
  if (turn == 270) source = {source.at(height - 1, 0), -source.row_stride, bytes};
  kernels::copy_matrix(bytes, height, width, source, target.transposed());
}

}  // namespace

void ViewMapping::set(const View& view, Size frame) {
  is_whole_ = true;
  size_ = frame;
  if (view == View{}) return;
  if (frame == Size{}) {
    fail(ErrorCode::invalid_argument,
         "an area or a turn is part of a frame; give the frame's size as the source too");
  }
  view_ = checked(view, frame);
  frame_ = frame;
  size_ = size_of(view_);
  is_whole_ = view_.turn == 0 && size_ == frame;
}

void ViewMapping::move_boxes(Results& results) const {
  for (Box& box : results.boxes) {
    const auto [x0, y0] = point_in_frame(view_, box.x0, box.y0);
    const auto [x1, y1] = point_in_frame(view_, box.x1, box.y1);
    if (results.angles.empty()) {
      const bool flips_x = view_.turn >= 180;
      const bool flips_y = view_.turn == 90 || view_.turn == 180;
      box = {flips_x ? x1 : x0, flips_y ? y1 : y0, flips_x ? x0 : x1, flips_y ? y0 : y1};
      continue;
    }
    // An oriented box keeps its sides, and its angle takes the turn.
    const float half_width = (box.x1 - box.x0) / 2;
    const float half_height = (box.y1 - box.y0) / 2;
    const float x = (x0 + x1) / 2;
    const float y = (y0 + y1) / 2;
    box = {x - half_width, y - half_height, x + half_width, y + half_height};
  }
  if (view_.turn == 0) return;
  constexpr double pi = std::numbers::pi;
  for (float& angle : results.angles) {
    angle = static_cast<float>(std::remainder(angle - view_.turn * pi / 180, 2 * pi));
  }
}

void ViewMapping::move_mask(Mask& mask, std::vector<std::uint8_t>& pixels) {
  if (mask.width == 0 || mask.height == 0) return;
  const Size size = {mask.width, mask.height};
  const auto [x0, y0] = point_in_frame(view_, mask.x, mask.y);
  const auto [x1, y1] = point_in_frame(view_, mask.x + mask.width, mask.y + mask.height);
  mask = {std::min(x0, x1), std::min(y0, y1), std::abs(x1 - x0), std::abs(y1 - y0), mask.offset};
  if (view_.turn == 0) return;
  std::uint8_t* own = &pixels[mask.offset];
  mask_pixels_.assign(own, own + static_cast<std::size_t>(size.width) * size.height);
  copy_turned_back(mask_pixels_.data(), size, view_.turn, own, mask.width);
}

void ViewMapping::move_class_map(std::vector<std::uint16_t>& class_map) {
  class_map_ = class_map;
  const std::size_t width = frame_.width;
  class_map.assign(width * frame_.height, Results::no_class);
  copy_turned_back(class_map_.data(), size_, view_.turn,
                   &class_map[view_.area.y * width + view_.area.x], frame_.width);
}

void ViewMapping::move_to_frame(Results& results) {
  if (is_whole_) return;
  results.size = frame_;
  boxes_ = results.boxes;
  move_boxes(results);
  std::vector<float>& points = results.keypoints;
  for (std::size_t i = 0; i < points.size(); i += results.keypoint_size) {
    std::tie(points[i], points[i + 1]) = point_in_frame(view_, points[i], points[i + 1]);
  }
  for (Mask& mask : results.masks) move_mask(mask, results.mask_pixels);
  if (!results.class_map.empty()) move_class_map(results.class_map);
}

}  // namespace amble::host

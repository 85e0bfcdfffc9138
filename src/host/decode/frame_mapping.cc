#include "host/decode/frame_mapping.h"

#include <algorithm>
#include <cmath>

#include "base/placement.h"

namespace amble::host {
namespace {

Box upright_in_frame(const FrameMapping& mapping, const Box& box) {
  const auto x = [&](float position) {
    return std::clamp<float>(mapping.x.to_frame(position), 0, mapping.frame.width);
  };
  const auto y = [&](float position) {
    return std::clamp<float>(mapping.y.to_frame(position), 0, mapping.frame.height);
  };
  return {x(box.x0), y(box.y0), x(box.x1), y(box.y1)};
}

// Unequal scales shear a turned box. This keeps its centre, its width's direction, and its sides.
void oriented_to_frame(const FrameMapping& mapping, Box& box, float& angle) {
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  const double across = std::hypot(cosine * mapping.x.scale, sine * mapping.y.scale);
  const double down = std::hypot(sine * mapping.x.scale, cosine * mapping.y.scale);
  const auto half_width = static_cast<float>((box.x1 - box.x0) / 2 * across);
  const auto half_height = static_cast<float>((box.y1 - box.y0) / 2 * down);
  const float x = mapping.x.to_frame((box.x0 + box.x1) / 2);
  const float y = mapping.y.to_frame((box.y0 + box.y1) / 2);
  box = {x - half_width, y - half_height, x + half_width, y + half_height};
  const double turned = std::atan2(sine * mapping.y.scale, cosine * mapping.x.scale);
  angle += static_cast<float>(turned - std::atan2(sine, cosine));
}

}  // namespace

FrameMapping map_frame(Size input, Size frame, Fit fit) {
  if (frame == Size{}) return {.input = input, .frame = input};
  const Placement placement = place(frame, input, fit);
  const auto axis = [](double side, double scaled, double origin) {
    return AxisMapping{side / scaled, origin};
  };
  return {.input = input,
          .frame = frame,
          .x = axis(frame.width, placement.scaled.width, placement.left),
          .y = axis(frame.height, placement.scaled.height, placement.top),
          .fitted = true};
}

void move_to_frame(const FrameMapping& mapping, Results& results) {
  if (!mapping.fitted) return;
  for (std::size_t i = 0; i < results.boxes.size(); ++i) {
    if (results.angles.empty()) {
      results.boxes[i] = upright_in_frame(mapping, results.boxes[i]);
    } else {
      oriented_to_frame(mapping, results.boxes[i], results.angles[i]);
    }
  }
  std::vector<float>& points = results.keypoints;
  for (std::size_t i = 0; i < points.size(); i += results.keypoint_size) {
    points[i] = mapping.x.to_frame(points[i]);
    points[i + 1] = mapping.y.to_frame(points[i + 1]);
  }
}

}  // namespace amble::host

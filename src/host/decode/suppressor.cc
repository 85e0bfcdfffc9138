#include "host/decode/suppressor.h"

#include <cmath>

namespace amble::host {

void Suppressor::clear() {
  for (Shelf& shelf : shelves_) {
    shelf.blocks.clear();
    shelf.count = 0;
  }
  turned_.clear();
}

bool Suppressor::keep(const Box& box, int group, float iou) {
  Shelf& shelf = shelves_[static_cast<unsigned>(group) % shelves_.size()];
  if (kernels::overlaps_any(shelf.blocks, box, group, iou)) return false;
  const int lane = shelf.count++ % kernels::lane_group;
  if (lane == 0) shelf.blocks.emplace_back();
  kernels::BoxBlock& block = shelf.blocks.back();
  block.x0[lane] = box.x0;
  block.y0[lane] = box.y0;
  block.x1[lane] = box.x1;
  block.y1[lane] = box.y1;
  block.group[lane] = group;
  return true;
}

// Cuts `a` by each side of `b`, then takes the area of what is left.
double Suppressor::shared_area(const Turned& a, const Turned& b) {
  // A cut adds one corner, but rounding could make it add one for every side.
  std::array<Point, 64> polygon = {a.corners[0], a.corners[1], a.corners[2], a.corners[3]};
  std::size_t count = 4;
  for (std::size_t side = 0; side < 4; ++side) {
    const Point start = b.corners[side];
    const Point end = b.corners[(side + 1) % 4];
    const auto depth = [&](Point p) {
      return (end.x - start.x) * (p.y - start.y) - (end.y - start.y) * (p.x - start.x);
    };
    const std::array<Point, 64> uncut = polygon;
    const std::size_t uncut_count = count;
    count = 0;
    for (std::size_t i = 0; i < uncut_count; ++i) {
      const Point p = uncut[i];
      const Point q = uncut[(i + 1) % uncut_count];
      if (depth(p) >= 0) polygon[count++] = p;
      if ((depth(p) >= 0) == (depth(q) >= 0)) continue;
      const double along = depth(p) / (depth(p) - depth(q));
      polygon[count++] = {p.x + (q.x - p.x) * along, p.y + (q.y - p.y) * along};
    }
  }
  double twice = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Point next = polygon[(i + 1) % count];
    twice += polygon[i].x * next.y - next.x * polygon[i].y;
  }
  return twice / 2;
}

bool Suppressor::keep(const Box& box, float angle, int group, float iou) {
  const double half_width = std::abs(box.x1 - box.x0) / 2;
  const double half_height = std::abs(box.y1 - box.y0) / 2;
  const Point centre = {(box.x0 + box.x1) / 2.0, (box.y0 + box.y1) / 2.0};
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  const auto corner = [&](double across, double down) {
    const double x = across * half_width;
    const double y = down * half_height;
    return Point{centre.x + x * cosine - y * sine, centre.y + x * sine + y * cosine};
  };
  const Turned turned = {.corners = {corner(-1, -1), corner(1, -1), corner(1, 1), corner(-1, 1)},
                         .centre = centre,
                         .radius = std::hypot(half_width, half_height),
                         .area = 4 * half_width * half_height,
                         .group = group};
  for (const Turned& kept : turned_) {
    if (kept.group != group || kept.area == 0) continue;
    const double reach = kept.radius + turned.radius;
    if (std::abs(kept.centre.x - centre.x) > reach) continue;
    if (std::abs(kept.centre.y - centre.y) > reach) continue;
    const double shared = shared_area(turned, kept);
    if (shared / (turned.area + kept.area - shared) > iou) return false;
  }
  turned_.push_back(turned);
  return true;
}

}  // namespace amble::host

#pragma once

#include <array>
#include <vector>

#include "kernels/detection.h"

namespace amble::host {

/// Greedy NMS. Offer it boxes from the best score down; it keeps a box unless its IoU with a kept
/// box of the same group is above the limit.
class Suppressor {
 public:
  void clear();
  bool keep(const Box& box, int group, float iou);

  /// For a box that is turned about its centre. The IoU is that of the exact polygons.
  bool keep(const Box& box, float angle, int group, float iou);

 private:
  struct Point {
    double x = 0;
    double y = 0;
  };

  struct Turned {
    std::array<Point, 4> corners;
    Point centre;
    double radius = 0;
    double area = 0;
    int group = 0;
  };

  // A kept box goes on shelf number group % 32. A new box is compared only with those on its own
  // shelf, which spares it most boxes of other groups.
  struct Shelf {
    std::vector<kernels::BoxBlock> blocks;
    int count = 0;
  };

  static double shared_area(const Turned& a, const Turned& b);

  std::array<Shelf, 32> shelves_;
  std::vector<Turned> turned_;
};

}  // namespace amble::host

#pragma once

#include <vector>

#include "infer/head/find_head.h"

namespace amble::infer {

/// How a photo is altered before the model sees it: zoomed about the centre, then mirrored.
struct Alteration {
  double zoom = 1;
  bool mirrored = false;

  /// Where a position in the altered picture lies in the photo.
  double photo_x(double x, Size size) const;
  double photo_y(double y, Size size) const;
};

/// The model's outputs on one photo, perhaps altered.
struct View {
  int photo = 0;
  Alteration alteration;
  std::vector<std::vector<float>> outputs;  ///< A value that is not finite is replaced by 0.
};

View run_view(const HeadTrial& trial, int photo, Alteration alteration);

}  // namespace amble::infer

#include "base/placement.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace amble {
namespace {

void check_size(Size size, std::string_view what) {
  if (std::min(size.width, size.height) > 0 &&
      std::max(size.width, size.height) <= limits::image_side) {
    return;
  }
  fail(ErrorCode::invalid_argument, "{} is {}x{} pixels, but each side must be 1 to {}", what,
       size.width, size.height, limits::image_side);
}

int scaled_side(int side, double factor) {
  return std::max(1, static_cast<int>(std::nearbyint(side * factor)));
}

}  // namespace

Placement place(Size source, Size input, Fit fit) {
  check_size(source, "the frame");
  check_size(input, "the network's input");
  if (fit == Fit::stretch) return {.scaled = input};
  const double across = static_cast<double>(input.width) / source.width;
  const double down = static_cast<double>(input.height) / source.height;
  const double factor = fit == Fit::crop ? std::max(across, down) : std::min(across, down);
  const Size scaled = {scaled_side(source.width, factor), scaled_side(source.height, factor)};
  if (fit == Fit::top_left) return {.scaled = scaled};
  return {scaled, (input.width - scaled.width) / 2, (input.height - scaled.height) / 2};
}

View checked(View view, Size frame) {
  check_size(frame, "the frame");
  if (view.turn % 90 != 0) {
    fail(ErrorCode::invalid_argument, "the turn is {}; give 0, 90, 180 or 270 degrees clockwise",
         view.turn);
  }
  view.turn = (view.turn % 360 + 360) % 360;
  if (view.area == Rect{}) view.area = {0, 0, frame.width, frame.height};
  const auto [x, y, width, height] = view.area;
  if (x >= 0 && y >= 0 && width > 0 && height > 0 && width <= frame.width - x &&
      height <= frame.height - y) {
    return view;
  }
  fail(ErrorCode::invalid_argument,
       "the area of {}x{} pixels at ({}, {}) is empty or reaches outside the frame of {}x{}; give "
       "its x, y, width and height in the frame's pixels, before any turn",
       width, height, x, y, frame.width, frame.height);
}

}  // namespace amble

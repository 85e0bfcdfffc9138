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

}  // namespace amble

#include "host/preprocess/pixel_units.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/error.h"

namespace amble::host {
namespace {

using Triple = std::array<float, 3>;

// Factors such as 1/255 and 1/58 lie below this, and the std of pixels of 0 to 1 lies above it.
constexpr float largest_factor = 0.05f;

bool has_fraction(const Triple& values) {
  return std::ranges::any_of(values, [](float v) { return v != 0 && std::abs(v) < 1; });
}

std::string listed(const Triple& values, float factor = 1) {
  if (values[0] == values[1] && values[1] == values[2]) return text("{:g}", values[0] * factor);
  return text("{:g},{:g},{:g}", values[0] * factor, values[1] * factor, values[2] * factor);
}

}  // namespace

void require_pixel_units(const Triple& mean, const Triple& std) {
  if (!has_fraction(mean) && !has_fraction(std)) return;
  if (std::ranges::all_of(std, [](float v) { return v != 0 && std::abs(v) < largest_factor; })) {
    fail(ErrorCode::invalid_argument,
         "the std is {}, but pixels of 0 to 255 are divided by it; if that is a factor to multiply "
         "them by, give its inverse, {}",
         listed(std), listed({1 / std[0], 1 / std[1], 1 / std[2]}));
  }
  const auto to_pixels = [](const Triple& values) {
    return std::ranges::all_of(values, [](float v) { return std::abs(v) <= 1; }) ? 255.0f : 1.0f;
  };
  fail(ErrorCode::invalid_argument,
       "the mean is {} and the std is {}, but both apply to pixels of 0 to 255; for values that "
       "were meant for pixels of 0 to 1, give the mean {} and the std {}",
       listed(mean), listed(std), listed(mean, to_pixels(mean)), listed(std, to_pixels(std)));
}

}  // namespace amble::host

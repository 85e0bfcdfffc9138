#include "verify/reference_input.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/placement.h"

namespace amble::verifier {
namespace {

// Red, green or blue is colour 0, 1 or 2.
double pixel(const Image& image, int x, int y, int color) {
  const int depth = image.format == PixelFormat::grey ? 1 : 3;
  const std::ptrdiff_t stride = image.strides[0] != 0 ? image.strides[0] : image.size.width * depth;
  const int channel = image.format == PixelFormat::bgr ? 2 - color : color;
  return image.planes[0][y * stride + x * depth + channel % depth];
}

double resized(const Image& image, Size size, int x, int y, int color) {
  const auto source_of = [](int index, int from, int to) {
    return std::clamp((index + 0.5) * from / to - 0.5, 0.0, from - 1.0);
  };
  const double column = source_of(x, image.size.width, size.width);
  const double row = source_of(y, image.size.height, size.height);
  const auto along_row = [&](double at) {
    const double left = pixel(image, static_cast<int>(column), static_cast<int>(at), color);
    const double right =
        pixel(image, static_cast<int>(std::ceil(column)), static_cast<int>(at), color);
    return std::lerp(left, right, column - std::floor(column));
  };
  return std::lerp(along_row(row), along_row(std::ceil(row)), row - std::floor(row));
}

}  // namespace

std::vector<double> reference_input(const Image& image, const Preprocessing& settings,
                                    double brighter) {
  const PixelFormat format = image.format;
  if (format != PixelFormat::rgb && format != PixelFormat::bgr && format != PixelFormat::grey) {
    fail(ErrorCode::unsupported, "verify takes photos as RGB, BGR or grey; convert them first");
  }
  if (image.view != View{}) {
    fail(ErrorCode::unsupported, "verify takes whole photos, with no area or turn; cut them first");
  }
  const Placement placement = place(image.size, settings.size, settings.fit);
  const auto level = [&](int x, int y, int channel) -> double {
    if (x < 0 || y < 0 || x >= placement.scaled.width || y >= placement.scaled.height) {
      return settings.fill;
    }
    const auto color = [&](int index) { return resized(image, placement.scaled, x, y, index); };
    if (settings.color == ColorOrder::grey) {
      return 0.299 * color(0) + 0.587 * color(1) + 0.114 * color(2);
    }
    return color(settings.color == ColorOrder::bgr ? 2 - channel : channel);
  };
  const auto [width, height] = settings.size;
  const std::size_t area = static_cast<std::size_t>(width) * height;
  const int depth = settings.color == ColorOrder::grey ? 1 : 3;
  std::vector<double> values(area * depth);
  for (std::size_t at = 0; at < area; ++at) {
    const int x = static_cast<int>(at % width) - placement.left;
    const int y = static_cast<int>(at / width) - placement.top;
    for (int c = 0; c < depth; ++c) {
      const double value = (level(x, y, c) + brighter - settings.mean[c]) / settings.std[c];
      values[settings.channels_last ? at * depth + c : c * area + at] = value;
    }
  }
  return values;
}

}  // namespace amble::verifier

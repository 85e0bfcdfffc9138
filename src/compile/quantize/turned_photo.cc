#include "compile/quantize/turned_photo.h"

#include <algorithm>

namespace amble::compiler {

std::vector<Tensor> turned_photo(const std::vector<Tensor>& inputs, const Preprocessing& settings,
                                 Turn turn) {
  const Tensor& photo = inputs[0];
  const std::size_t width = settings.size.width;
  const std::size_t height = settings.size.height;
  const std::size_t pixel =
      element_size(photo.type) * (settings.channels_last ? photo.shape.back() : 1);
  const auto origin = [&](std::size_t x, std::size_t y) {
    if (turn == Turn::mirror) return y * width + width - 1 - x;
    return width == height ? x * width + y : (height - 1 - y) * width + x;
  };
  std::vector<Tensor> turned = inputs;
  std::byte* to = turned[0].bytes.data();
  for (std::size_t plane = 0; plane < photo.bytes.size(); plane += width * height * pixel) {
    for (std::size_t y = 0; y < height; ++y) {
      for (std::size_t x = 0; x < width; ++x) {
        to = std::copy_n(&photo.bytes[plane + origin(x, y) * pixel], pixel, to);
      }
    }
  }
  return turned;
}

}  // namespace amble::compiler

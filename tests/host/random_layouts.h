#pragma once

#include <array>
#include <random>
#include <vector>

#include "base/element.h"
#include "base/layout.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

// Random tensor descriptions, and a reader that takes one element at a time from their buffers.
namespace amble::test {

inline int draw(std::mt19937& random, int lowest, int highest) {
  return lowest + static_cast<int>(random() % (highest - lowest + 1));
}

/// One of the vendors' layouts for a tensor of four axes.
inline Layout any_layout(std::mt19937& random, ElementType type, const Shape& shape) {
  std::vector<Padding> padding(4);
  for (int axis = 1; axis < 4; ++axis) {
    if (draw(random, 0, 2) == 0) padding[axis] = {draw(random, 0, 2), draw(random, 0, 5)};
  }
  const std::int64_t block = 1 << draw(random, 0, 4);
  const TileOptions tiles = {{draw(random, 2, 9), draw(random, 4, 40), draw(random, 8, 40)},
                             draw(random, 0, 1) == 1,
                             draw(random, 0, 1) == 1};
  constexpr std::array orders = {"nchw", "nhwc", "nhwc", "nhcw", "nchwc", "nhcwc", "nwhcw"};
  const int choice = draw(random, 0, 8);
  if (choice < 7) {
    return make_layout(type, shape, orders[choice], {padding, choice < 4 ? 0 : block});
  }
  if (choice == 7) return make_tiled_layout(type, shape, tiles);
  const Shape last = {shape[0], shape[2], shape[3], shape[1]};
  return transposed({"", type, last, {}, make_tiled_layout(type, last, tiles)}, {0, 3, 1, 2})
      .layout;
}

/// The codes of a checked tensor, in logical order.
inline std::vector<double> codes_in(const TensorSpec& spec, Bytes buffer) {
  std::vector<double> codes(element_count(spec.shape));
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const Shape at = unravel(static_cast<std::int64_t>(i), spec.shape);
    std::array<std::byte, 8> code = {};
    for (int byte = 0; byte < element_size(spec.type); ++byte) {
      code[byte] = buffer[address_of(spec.layout, at, byte)];
    }
    codes[i] = load_element(spec.type, code.data());
  }
  return codes;
}

struct ElementScale {
  float scale = 1;
  std::int32_t zero_point = 0;
};

inline ElementScale scale_of(const TensorSpec& spec, std::int64_t index) {
  const Quantization& q = spec.quantization;
  if (q.scales.empty()) return {};
  const std::int64_t channel = q.scales.size() > 1 ? unravel(index, spec.shape)[q.axis] : 0;
  return {q.scales[channel], q.zero_points[channel]};
}

}  // namespace amble::test

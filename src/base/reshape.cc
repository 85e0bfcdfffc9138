#include "base/reshape.h"

#include <algorithm>
#include <numeric>

#include "base/layout.h"
#include "base/tensor_spec.h"

namespace amble {
namespace {

std::vector<int> long_axes(const Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

// Rotates the axes after the batch, so that axis `second` follows it.
TensorSpec rotated(const TensorSpec& spec, std::size_t second) {
  if (spec.shape.size() < 3) return spec;
  std::vector<int> order(spec.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + second, order.end());
  return transposed(spec, order);
}

}  // namespace

std::optional<TensorSpec> with_unit_axes(const TensorSpec& spec, const Shape& shape) {
  if (spec.shape == shape) return spec;
  const std::vector<int> from = long_axes(spec.shape);
  const std::vector<int> to = long_axes(shape);
  if (!std::ranges::equal(from, to, [&](int a, int b) { return spec.shape[a] == shape[b]; })) {
    return std::nullopt;
  }
  TensorSpec result = checked(spec);
  result.shape = shape;
  for (Region& region : result.layout.regions) {
    std::vector<RegionAxis> axes(shape.size(), {.extent = 1});
    for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
      if (spec.shape[axis] == 1) region.offset += axis_offset(region.axes[axis], 0);
    }
    for (std::size_t i = 0; i < from.size(); ++i) axes[to[i]] = region.axes[from[i]];
    region.axes = std::move(axes);
  }
  if (Quantization& q = result.quantization; q.scales.size() > 1) {
    q.axis = to[std::ranges::find(from, q.axis) - from.begin()];
  }
  return result;
}

TensorSpec channels_first(const TensorSpec& spec) {
  return rotated(spec, spec.shape.size() - 1);
}

TensorSpec channels_last(const TensorSpec& spec) {
  return rotated(spec, 2);
}

}  // namespace amble

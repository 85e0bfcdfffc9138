#include "host/binding/physical_shape.h"

#include <algorithm>

#include "base/error.h"
#include "base/omitted_padding.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

bool is_rounded_up(std::int64_t reported, std::int64_t logical) {
  for (std::int64_t alignment = 2; alignment <= largest_alignment; alignment *= 2) {
    if (logical > 0 && reported == round_up(logical, alignment)) return true;
  }
  return false;
}

// The reported sizes in the order of the logical axes. Empty if the order needs other axes.
Shape in_logical_order(Shape shape, AxisOrder order) {
  if (order == AxisOrder::logical) return shape;
  if (shape.size() < (order == AxisOrder::channel_blocks ? 5 : 3)) return {};
  if (order == AxisOrder::channel_blocks) {
    shape[1] *= shape.back();
    shape.pop_back();
  } else {
    const auto second = order == AxisOrder::channels_last ? shape.end() - 1 : shape.begin() + 2;
    std::rotate(shape.begin() + 1, second, shape.end());
  }
  return shape;
}

// Runtimes pad the axis that is innermost in memory, and the rows of an image.
bool may_be_padded(std::size_t axis, std::size_t rank, AxisOrder order) {
  if (axis == 0) return false;
  switch (order) {
    case AxisOrder::logical:
      return axis + 1 == rank;
    case AxisOrder::channels_first:
      return axis + 2 == rank;
    case AxisOrder::channels_last:
    case AxisOrder::channel_blocks:
      return axis == 1 || (rank > 3 && axis + 1 == rank);
  }
  return false;
}

TensorSpec with_blocks_joined(TensorSpec spec) {
  const auto is_plain = [](const RegionAxis& axis) { return axis.block == 0; };
  if (spec.layout.regions.size() != 1 ||
      !std::ranges::all_of(spec.layout.regions[0].axes, is_plain) ||
      spec.quantization.scales.size() > 1) {
    fail(ErrorCode::invalid_argument,
         "tensor {} has its channels in blocks, and also a layout or scales that cut them up; give "
         "its logical shape, with the order 'nchwc' and a block",
         describe(spec));
  }
  std::vector<RegionAxis>& axes = spec.layout.regions[0].axes;
  axes[1] = {.extent = axes[1].extent * axes.back().extent,
             .stride = axes.back().stride,
             .block = axes.back().extent,
             .block_stride = axes[1].stride};
  axes.pop_back();
  spec.shape = in_logical_order(spec.shape, AxisOrder::channel_blocks);
  return spec;
}

}  // namespace

Likeness likeness(const Shape& reported, const Shape& logical, AxisOrder order) {
  const Shape shape = in_logical_order(reported, order);
  if (shape.size() != logical.size() || (shape.empty() && order != AxisOrder::logical)) {
    return Likeness::none;
  }
  Likeness result = Likeness::exact;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_batch = axis == 0 && shape.size() > 1 && logical[0] == 1;
    if (shape[axis] == logical[axis] || logical[axis] < 0 || is_batch) continue;
    const bool fills_last_block = order == AxisOrder::channel_blocks && axis == 1 &&
                                  shape[1] == round_up(logical[1], reported.back());
    if (fills_last_block) continue;
    if (!may_be_padded(axis, shape.size(), order) || !is_rounded_up(shape[axis], logical[axis])) {
      return Likeness::none;
    }
    result = Likeness::padded;
  }
  return result;
}

TensorSpec logical_view(const TensorSpec& reported, const Shape& logical, AxisOrder order) {
  TensorSpec view = checked(reported);
  if (order == AxisOrder::channels_last) view = channels_first(view);
  if (order == AxisOrder::channels_first) view = channels_last(view);
  if (order == AxisOrder::channel_blocks) view = with_blocks_joined(view);
  Shape end = logical;
  if (end.size() > 1) end[0] = view.shape[0];
  return end == view.shape ? view : sliced(view, Shape(end.size()), end);
}

bool layout_shows_channels(const TensorSpec& spec) {
  if (spec.layout.regions.empty() || spec.layout.regions[0].axes.size() < 3) return false;
  const std::vector<RegionAxis>& axes = spec.layout.regions[0].axes;
  return axes[1].stride < axes.back().stride;
}

}  // namespace amble::host

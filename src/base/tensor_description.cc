#include <algorithm>

#include "amble/tensor.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/limits.h"
#include "base/omitted_padding.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble {
namespace {

bool has_layout_options(const TensorDescription& description) {
  const auto pads = [](const Padding& padding) { return padding != Padding{}; };
  return description.block != 0 || description.plane_alignment > 1 ||
         std::ranges::any_of(description.padding, pads);
}

Layout strided_layout(const TensorDescription& description) {
  const Shape& strides = description.strides;
  const auto usable = [](std::int64_t stride) { return stride > 0 && stride <= limits::bytes; };
  if (strides.size() != description.shape.size() || !std::ranges::all_of(strides, usable) ||
      !description.order.empty() || has_layout_options(description)) {
    fail(ErrorCode::invalid_argument,
         "tensor '{}' has the strides {}; give a positive number of bytes for each axis of {}, and "
         "then no order, block, padding or plane alignment",
         description.name, shape_text(strides), shape_text(description.shape));
  }
  Layout layout = dense_layout(description.type, description.shape);
  std::vector<RegionAxis>& axes = layout.regions[0].axes;
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i].stride = strides[i];

  // Each axis must step over all that lie inside it. Strides that count elements do not.
  std::vector<RegionAxis> from_innermost = axes;
  std::ranges::sort(from_innermost, {}, &RegionAxis::stride);
  std::int64_t reach = element_size(description.type);
  layout.bytes = reach;
  for (const RegionAxis& axis : from_innermost) {
    if (axis.extent > 1 && axis.stride < reach) {
      fail(ErrorCode::invalid_argument,
           "the strides {} of tensor '{}' make its elements overlap; count them in bytes",
           shape_text(strides), description.name);
    }
    reach += (axis.extent - 1) * axis.stride;
    layout.bytes = std::max(layout.bytes, axis.extent * axis.stride);
  }
  if (description.bytes != 0) layout.bytes = description.bytes;
  return layout;
}

// Five axes with no order are a runtime's N, C1, H, W and C2, whose planes are the middle two.
Layout aligned_blocks_layout(const TensorDescription& description) {
  const Shape& shape = description.shape;
  Layout layout = make_layout(description.type, {shape[0], shape[1] * shape[4], shape[2], shape[3]},
                              "nchwc", {{}, shape[4], description.plane_alignment});
  std::vector<RegionAxis>& axes = layout.regions[0].axes;
  const RegionAxis channels = axes[1];
  axes[1] = {.extent = shape[1], .stride = channels.block_stride};
  axes.push_back({.extent = shape[4], .stride = channels.stride});
  return layout;
}

Layout ordered_layout(const TensorDescription& description) {
  if (description.order.empty() && !has_layout_options(description)) return {};
  const auto pads = [](const Padding& padding) { return padding != Padding{}; };
  if (description.shape.size() == 5 && description.order.empty() && description.block == 0 &&
      std::ranges::none_of(description.padding, pads)) {
    return aligned_blocks_layout(description);
  }
  const std::string_view order =
      description.order.empty() ? axis_letters(description.shape) : description.order;
  return make_layout(description.type, description.shape, order,
                     {description.padding, description.block, description.plane_alignment});
}

}  // namespace

TensorSpec make_spec(const TensorDescription& description) {
  element_count(description.shape, description.name);
  const bool strided = !description.strides.empty();
  TensorSpec spec =
      checked({description.name, description.type, description.shape, description.quantization,
               strided ? strided_layout(description) : ordered_layout(description)});
  if (description.bytes == 0 || description.bytes == spec.layout.bytes) return spec;
  require_buffer(spec, std::max<std::int64_t>(description.bytes, 0));
  require_harmless_surplus(spec, description.bytes);
  spec.layout.bytes = description.bytes;
  return checked(spec);
}

}  // namespace amble

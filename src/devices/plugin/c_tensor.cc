#include "devices/plugin/c_tensor.h"

#include <algorithm>

#include "base/limits.h"

namespace amble::devices {
namespace {

static_assert(AMBLE_FLOAT32 == static_cast<int>(ElementType::float32));
static_assert(AMBLE_MAX_RANK == limits::rank);

const char* or_empty(const char* string) {
  return string == nullptr ? "" : string;
}

void require_rank(const amble_tensor& tensor, int lowest) {
  if (tensor.rank >= lowest && tensor.rank <= AMBLE_MAX_RANK) return;
  fail(ErrorCode::invalid_argument, "tensor '{}' has rank {}, but it must be 1 to {}",
       or_empty(tensor.name), tensor.rank, AMBLE_MAX_RANK);
}

Quantization quantization_of(const amble_tensor& t) {
  Quantization q = {.axis = t.channel_axis == 0 ? 1 : t.channel_axis};
  if (t.scale != 0) q.scales = {t.scale};
  if (t.zero_point != 0) q.zero_points = {t.zero_point};
  if (t.channel_scales == nullptr && t.channel_zero_points == nullptr) return q;
  if (t.channel_axis < 0 || t.channel_axis >= t.rank) {
    fail(ErrorCode::invalid_argument, "tensor '{}' has no axis {}; correct its `channel_axis`",
         or_empty(t.name), t.channel_axis);
  }
  const std::int64_t channels = t.rank > 1 ? std::max<std::int64_t>(t.shape[q.axis], 0) : 1;
  if (t.channel_scales != nullptr) q.scales.assign(t.channel_scales, t.channel_scales + channels);
  if (t.channel_zero_points != nullptr) {
    q.zero_points.assign(t.channel_zero_points, t.channel_zero_points + channels);
  }
  return q;
}

}  // namespace

TensorDescription description_of(const amble_tensor& tensor) {
  require_rank(tensor, 0);
  TensorDescription description = {
      .name = or_empty(tensor.name),
      .type = enum_from_c(tensor.type, ElementType::float32, "type"),
      .shape = Shape(tensor.shape, tensor.shape + tensor.rank),
      .quantization = quantization_of(tensor),
      .order = or_empty(tensor.order),
      .block = tensor.block,
      .plane_alignment = tensor.plane_alignment == 0 ? 1 : tensor.plane_alignment,
      .bytes = tensor.bytes};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    description.padding.push_back({tensor.pad_before[axis], tensor.pad_after[axis]});
  }
  const Shape strides(tensor.strides, tensor.strides + tensor.rank);
  if (std::ranges::count(strides, 0) != tensor.rank) description.strides = strides;
  return description;
}

TensorSpec spec_of(const amble_tensor& tensor) {
  require_rank(tensor, 1);
  return make_spec(description_of(tensor));
}

}  // namespace amble::devices

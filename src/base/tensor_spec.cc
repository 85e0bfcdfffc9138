#include "base/tensor_spec.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/layout.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble {
namespace {

[[noreturn]] void fail_layout(const TensorSpec& spec, std::string_view cause) {
  fail(ErrorCode::bad_model, "the layout of tensor {} {}; correct its description", describe(spec),
       cause);
}

void check_quantization(TensorSpec& spec) {
  Quantization& q = spec.quantization;
  for (const float scale : q.scales) {
    if (std::isfinite(scale) && scale > 0) continue;
    fail(ErrorCode::bad_model,
         "tensor '{}' has scale {}, but a scale must be finite and positive; correct its "
         "description, or calibrate again with data on which it varies",
         spec.name, scale);
  }
  const std::size_t count = std::max(q.scales.size(), q.zero_points.size());
  if (q.scales.size() <= 1) q.scales.resize(count, q.scales.empty() ? 1.0f : q.scales[0]);
  if (q.zero_points.size() <= 1) {
    q.zero_points.resize(count, q.zero_points.empty() ? 0 : q.zero_points[0]);
  }
  if (count <= 1) return;
  const bool axis_exists = q.axis >= 0 && q.axis < std::ssize(spec.shape);
  if (!axis_exists || spec.shape[q.axis] != std::ssize(q.scales) ||
      q.scales.size() != q.zero_points.size()) {
    fail(ErrorCode::bad_model,
         "tensor {} has {} scales and {} zero points along axis {}; give one, or one for each "
         "index of that axis",
         describe(spec), q.scales.size(), q.zero_points.size(), q.axis);
  }
}

// The largest offset along an axis: at its last index, or at the end of the block before.
std::int64_t highest_offset(const RegionAxis& axis) {
  const std::int64_t last = axis.begin + axis.extent - 1;
  if (axis.block == 0) return axis_offset(axis, last);
  const std::int64_t block_end = last - (axis.extent - 1 + axis.phase) % axis.block - 1;
  return std::max(axis_offset(axis, last), axis_offset(axis, std::max(block_end, axis.begin)));
}

// Returns the number of elements in the region.
std::int64_t check_region(const TensorSpec& spec, const Region& region) {
  const auto sane = [](std::int64_t n) { return n >= 0 && n <= limits::bytes; };
  if (region.axes.size() != spec.shape.size()) fail_layout(spec, "has another number of axes");
  if (!sane(region.offset) || !sane(region.plane_stride) || region.plane_stride == 0) {
    fail_layout(spec, "has an offset or plane stride out of range");
  }
  std::int64_t count = 1;
  std::int64_t last = region.offset + (element_size(spec.type) - 1) * region.plane_stride;
  for (std::size_t i = 0; i < region.axes.size() && last < spec.layout.bytes; ++i) {
    const RegionAxis& a = region.axes[i];
    const auto numbers = {a.begin, a.extent, a.stride, a.block, a.block_stride, a.phase};
    if (!std::ranges::all_of(numbers, sane) || a.extent == 0 ||
        a.begin + a.extent > spec.shape[i]) {
      fail_layout(spec, text("has a range or stride on axis {} that does not fit", i));
    }
    count *= a.extent;
    last += highest_offset(a);
  }
  if (last >= spec.layout.bytes) {
    fail_layout(spec, text("reaches past its buffer of {} bytes", spec.layout.bytes));
  }
  return count;
}

bool overlap(const Region& a, const Region& b) {
  return std::ranges::equal(a.axes, b.axes, [](const RegionAxis& x, const RegionAxis& y) {
    return x.begin < y.begin + y.extent && y.begin < x.begin + x.extent;
  });
}

void check_layout(const TensorSpec& spec, std::int64_t elements) {
  const std::vector<Region>& regions = spec.layout.regions;
  if (spec.layout.bytes > limits::bytes || regions.size() > limits::layout_regions) {
    fail(ErrorCode::limit, "tensor {} is past the limit of {} bytes or of {} layout regions",
         describe(spec), limits::bytes, limits::layout_regions);
  }
  if (elements == 0) return;
  std::int64_t covered = 0;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    covered += check_region(spec, regions[i]);
    for (std::size_t j = 0; j < i; ++j) {
      if (overlap(regions[i], regions[j])) fail_layout(spec, "has regions that overlap");
    }
  }
  if (covered != elements) fail_layout(spec, "leaves elements out");
}

}  // namespace

std::int64_t buffer_size(const TensorSpec& spec) {
  if (!spec.layout.regions.empty()) return spec.layout.bytes;
  const std::int64_t dense = element_count(spec.shape, spec.name) * element_size(spec.type);
  return std::max(dense, spec.layout.bytes);
}

TensorSpec checked(TensorSpec spec) {
  if (spec.shape.size() > limits::rank) {
    fail(ErrorCode::limit, "tensor '{}' has {} axes, past the limit of {}", spec.name,
         spec.shape.size(), limits::rank);
  }
  const std::int64_t elements = element_count(spec.shape, spec.name);
  if (elements == 0) spec.layout.regions.clear();  // They describe nothing, so none is checked.
  if (spec.layout.regions.empty()) {
    spec.layout = {dense_layout(spec.type, spec.shape).regions, buffer_size(spec)};
  }
  check_quantization(spec);
  check_layout(spec, elements);
  return spec;
}

TensorSpec transposed(const TensorSpec& spec, const std::vector<int>& order) {
  std::vector<int> axes(spec.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) {
    fail(ErrorCode::invalid_argument, "to transpose tensor {}, name each of its axes once",
         describe(spec));
  }
  const TensorSpec source = checked(spec);
  TensorSpec result = source;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = source.shape[order[axis]];
    for (std::size_t i = 0; i < source.layout.regions.size(); ++i) {
      result.layout.regions[i].axes[axis] = source.layout.regions[i].axes[order[axis]];
    }
    if (source.quantization.scales.size() > 1 && order[axis] == source.quantization.axis) {
      result.quantization.axis = static_cast<int>(axis);
    }
  }
  return result;
}

TensorSpec sliced(const TensorSpec& spec, const Shape& begin, const Shape& end) {
  ensure(begin.size() == spec.shape.size() && end.size() == spec.shape.size());
  TensorSpec result = spec;
  for (std::size_t i = 0; i < begin.size(); ++i) {
    ensure(0 <= begin[i] && begin[i] < end[i] && end[i] <= spec.shape[i]);
    result.shape[i] = end[i] - begin[i];
    for (Region& region : result.layout.regions) {
      RegionAxis& axis = region.axes[i];
      const std::int64_t first = std::max(axis.begin, begin[i]);
      axis.extent = std::min(axis.begin + axis.extent, end[i]) - first;
      if (axis.block == 0) {
        region.offset += (first - axis.begin) * axis.stride;
      } else {
        axis.phase += first - axis.begin;
      }
      axis.begin = first - begin[i];
    }
    std::erase_if(result.layout.regions, [&](const Region& r) { return r.axes[i].extent <= 0; });
  }
  Quantization& q = result.quantization;
  if (q.scales.size() > 1) {
    q.scales = {q.scales.begin() + begin[q.axis], q.scales.begin() + end[q.axis]};
    q.zero_points = {q.zero_points.begin() + begin[q.axis], q.zero_points.begin() + end[q.axis]};
  }
  return result;
}

std::int64_t sample_stride(const TensorSpec& spec) {
  if (spec.shape.empty() || spec.shape[0] <= 1) return 0;
  const std::int64_t stride = spec.layout.regions[0].axes[0].stride;
  for (const Region& region : spec.layout.regions) {
    const RegionAxis& axis = region.axes[0];
    if (axis.extent != spec.shape[0] || axis.block != 0 || axis.stride != stride) {
      fail_layout(spec, "does not space the samples of its batch evenly");
    }
  }
  return stride;
}

BufferMap map_buffers(std::span<const TensorSpec> tensors) {
  BufferMap map;
  std::map<std::string, int> shared;
  for (const TensorSpec& tensor : tensors) {
    const int next = static_cast<int>(map.sizes.size());
    const int index =
        tensor.buffer.empty() ? next : shared.emplace(tensor.buffer, next).first->second;
    if (index == next) map.sizes.push_back(0);
    map.sizes[index] = std::max(map.sizes[index], buffer_size(tensor));
    map.buffer_of_tensor.push_back(index);
  }
  return map;
}

void require_buffer(const TensorSpec& spec, std::size_t size) {
  if (static_cast<std::int64_t>(size) >= buffer_size(spec)) return;
  fail(ErrorCode::invalid_argument,
       "the buffer of tensor {} has {} bytes, but its layout takes {}; pass the whole buffer, "
       "padding included",
       describe(spec), size, buffer_size(spec));
}

std::string describe(const TensorSpec& spec) {
  return text("'{}' ({} {})", spec.name, type_name(spec.type), shape_text(spec.shape));
}

}  // namespace amble

#include "base/omitted_padding.h"

#include <algorithm>

#include "base/error.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble {
namespace {

// The bytes from one index of an axis to the next, or from one of its blocks to the next.
std::int64_t outer_stride(const RegionAxis& axis) {
  return axis.block != 0 ? axis.block_stride : axis.stride;
}

// The bytes that one run along `axis` has to itself: the next stride that spans it.
std::int64_t run_bytes(const TensorSpec& spec, const RegionAxis& axis) {
  const std::int64_t steps = axis.block != 0 ? divide_up(axis.extent, axis.block) : axis.extent;
  std::int64_t run = spec.layout.bytes;
  for (const RegionAxis& other : spec.layout.regions[0].axes) {
    const bool is_outside = &other != &axis && outer_stride(other) >= steps * outer_stride(axis);
    if (is_outside && other.extent > 1) run = std::min(run, outer_stride(other));
  }
  return run;
}

bool padding_explains(const TensorSpec& spec, std::int64_t size) {
  for (std::size_t axis = 1; axis <= spec.shape.size(); ++axis) {
    for (std::int64_t alignment = 2; alignment <= largest_alignment; alignment *= 2) {
      const std::optional<OmittedPadding> padding = omitted_padding(spec, axis, alignment);
      const bool moves_elements = padding && padding->described < spec.layout.bytes;
      if (moves_elements && padding->padded_size(spec) == size) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<OmittedPadding> omitted_padding(const TensorSpec& spec, std::size_t axis,
                                              std::int64_t alignment) {
  const std::size_t rank = spec.shape.size();
  if (spec.layout.regions.size() != 1 || (axis == rank && rank < 4)) return std::nullopt;
  const std::vector<RegionAxis>& axes = spec.layout.regions[0].axes;
  OmittedPadding padding;
  if (axis == rank) {
    padding.described = run_bytes(spec, axes[2]);
    padding.padded = round_up(axes[2].extent * axes[3].extent, alignment) * axes[3].stride;
  } else {
    const RegionAxis& a = axes[axis];
    const std::int64_t extent = round_up(a.extent, alignment);
    padding.described = run_bytes(spec, a);
    padding.padded = (a.block != 0 ? divide_up(extent, a.block) : extent) * outer_stride(a);
  }
  const bool adds_bytes = padding.described > 0 && padding.padded > padding.described &&
                          spec.layout.bytes % padding.described == 0;
  return adds_bytes ? std::optional(padding) : std::nullopt;
}

void require_harmless_surplus(const TensorSpec& spec, std::int64_t size) {
  if (size == spec.layout.bytes) return;
  for (int factor = std::max(4 / element_size(spec.type), 1); factor >= 1; factor /= 2) {
    const bool is_wider = factor > 1 && size == factor * spec.layout.bytes;
    if (!is_wider && (size % factor != 0 || !padding_explains(spec, size / factor))) continue;
    fail(ErrorCode::invalid_argument,
         "the buffer of tensor {} has {} bytes where its description takes {}, which suggests {}"
         "padding that the description leaves out; describe the type and strides that your runtime "
         "reports, or pass only the tensor's bytes",
         describe(spec), size, spec.layout.bytes, factor > 1 ? "a wider type, or " : "");
  }
}

}  // namespace amble

#include <algorithm>
#include <numeric>
#include <utility>

#include "amble/padding.h"
#include "base/tensor_spec.h"

namespace amble {

std::optional<PaddedForm> padded_form(const TensorSpec& spec) {
  const Layout layout = checked(spec).layout;
  if (layout.regions.size() != 1 || layout.regions[0].plane_stride != 1) return std::nullopt;
  const std::vector<RegionAxis>& axes = layout.regions[0].axes;
  PaddedForm form{.axes = std::vector<int>(axes.size())};
  std::iota(form.axes.begin(), form.axes.end(), 0);
  // Of the axes that have one stride, only the outermost can be longer than 1.
  std::ranges::stable_sort(form.axes, std::greater{}, [&](int axis) {
    return std::pair{axes[axis].stride, axes[axis].extent};
  });
  std::int64_t span = layout.bytes;
  std::int64_t start = layout.regions[0].offset;
  for (const int index : form.axes) {
    const RegionAxis& axis = axes[index];
    const std::int64_t stride = axis.stride == 0 ? span : axis.stride;
    if (axis.block != 0 || axis.phase != 0 || stride == 0 || span % stride != 0) {
      return std::nullopt;
    }
    const Padding padding{start / stride, span / stride - start / stride - axis.extent};
    if (padding.after < 0) return std::nullopt;
    form.shape.push_back(span / stride);
    form.unpadded_shape.push_back(axis.extent);
    form.padding.push_back(padding);
    start %= stride;
    span = stride;
  }
  if (span != element_size(spec.type) || start != 0) return std::nullopt;
  return form;
}

}  // namespace amble

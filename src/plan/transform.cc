#include "plan/transform.h"

#include <algorithm>

#include "amble/convert.h"
#include "base/error.h"
#include "base/tensor_spec.h"

namespace amble::plan {
namespace {

TensorSpec box_of(const CopyEnd& end, const Shape& box) {
  const Shape begin = end.corner.empty() ? Shape(box.size(), 0) : end.corner;
  Shape stop = begin;
  for (std::size_t i = 0; i < box.size(); ++i) stop[i] += box[i];
  return sliced(checked(end.view), begin, stop);
}

}  // namespace

void run_transform(const Stage& stage, std::span<const Bytes> inputs,
                   std::span<const MutableBytes> outputs) {
  ensure(inputs.size() == stage.inputs.size() && outputs.size() == stage.outputs.size());
  for (const Copy& copy : stage.copies) {
    const bool fills_buffer = copy.to.view.layout.regions.empty() && copy.box == copy.to.view.shape;
    if (!fills_buffer) std::ranges::fill(outputs[copy.to.port], std::byte{0});
  }
  for (const Copy& copy : stage.copies) {
    TensorSpec to = box_of(copy.to, copy.box);
    to.buffer = stage.outputs[copy.to.port];  // So that a copy leaves the other bytes alone.
    convert(box_of(copy.from, copy.box), inputs[copy.from.port], to, outputs[copy.to.port]);
  }
}

}  // namespace amble::plan

#include "plan/fold.h"

#include <algorithm>
#include <set>

#include "base/layout.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::plan {
namespace {

// Where the contents of one of the plan's dense tensors lie in a device's buffer.
struct View {
  TensorSpec spec;
  int element_bytes = 0;  // Of the plan's tensor.
  bool decoded = false;   // The plan's tensor holds the real values of `spec`, not its codes.
};

bool has_contiguous_samples(const TensorSpec& spec) {
  if (spec.shape.empty() || spec.layout.regions.size() != 1) return false;
  const Region& region = spec.layout.regions[0];
  const Region dense = dense_layout(spec.type, spec.shape).regions[0];
  for (std::size_t i = 0; i < spec.shape.size(); ++i) {
    const RegionAxis& axis = region.axes[i];
    if (axis.block != 0 || axis.phase != 0) return false;
    if (i > 0 && axis.extent > 1 && axis.stride != dense.axes[i].stride) return false;
  }
  return region.plane_stride == 1;
}

// `seen` describes a buffer whose samples lie, each in one piece, where `place` says.
std::optional<TensorSpec> placed(const TensorSpec& seen, const TensorSpec& place) {
  const Region& at = place.layout.regions[0];
  const std::int64_t samples = place.shape[0];
  const std::int64_t piece = element_count(place.shape) / samples * element_size(place.type);
  TensorSpec result = checked(seen);
  for (Region& region : result.layout.regions) {
    region.offset += at.offset;
    if (samples == 1 || at.axes[0].stride == piece) continue;
    if (seen.shape.empty() || seen.shape[0] != samples) return std::nullopt;
    if (region.axes[0].block != 0 || region.axes[0].stride != piece) return std::nullopt;
    region.axes[0].stride = at.axes[0].stride;
  }
  result.layout.bytes = place.layout.bytes;
  result.buffer = place.buffer;
  return result;
}

// Where the elements lie that a copy sees through `seen`. The result keeps the view's shape if
// `seen` merges or splits its axes.
std::optional<TensorSpec> seen_through(const View& view, const TensorSpec& seen) {
  if (!view.decoded && has_contiguous_samples(view.spec)) {
    if (std::optional<TensorSpec> result = placed(seen, view.spec)) return result;
  }
  if (!seen.layout.regions.empty() || element_size(seen.type) != view.element_bytes ||
      element_count(seen.shape) != element_count(view.spec.shape)) {
    return std::nullopt;
  }
  TensorSpec result = with_unit_axes(view.spec, seen.shape).value_or(view.spec);
  if (view.decoded) return seen.quantization.scales.empty() ? std::optional(result) : std::nullopt;
  if (seen.quantization.scales.size() > 1 && result.shape != seen.shape) return std::nullopt;
  result.type = seen.type;
  result.quantization = seen.quantization;
  return result;
}

// Carries a view across a copy, from its end on the device's side to its other end.
std::optional<View> across(const View& view, const CopyEnd& near, const CopyEnd& far,
                           const Shape& box) {
  const bool converts = near.view.type != far.view.type || !near.view.quantization.scales.empty();
  const bool plain = far.view.layout.regions.empty() && far.view.quantization.scales.empty();
  if (!plain || far.view.shape != box) return std::nullopt;
  if (converts && far.view.type != ElementType::float32) return std::nullopt;
  if (view.decoded && near.view.type != ElementType::float32) return std::nullopt;
  std::optional<TensorSpec> spec = seen_through(view, near.view);
  if (!spec) return std::nullopt;
  if (box != near.view.shape) {
    if (spec->shape != near.view.shape) return std::nullopt;
    const Shape begin = near.corner.empty() ? Shape(box.size(), 0) : near.corner;
    Shape end = begin;
    for (std::size_t i = 0; i < box.size(); ++i) end[i] += box[i];
    spec = sliced(checked(*spec), begin, end);
  }
  return View{*spec, element_size(far.view.type), view.decoded || converts};
}

enum class Side { inputs, outputs };

// Follows the transforms, given from the device outwards. Nothing if one of them does not fold.
std::optional<std::map<std::string, View>> follow(const Plan& plan,
                                                  const std::vector<std::string>& ports,
                                                  const std::vector<Stage>& transforms, Side side) {
  std::map<std::string, View> views;
  for (const std::string& port : ports) {
    TensorSpec spec = checked(plan.tensor(port));
    if (!spec.quantization.scales.empty() || !has_contiguous_samples(spec)) return std::nullopt;
    spec.buffer = port;
    views[port] = {spec, element_size(spec.type)};
  }
  const bool outwards = side == Side::outputs;
  for (const Stage& stage : transforms) {
    for (const Copy& copy : stage.copies) {
      const std::string& from = stage.inputs[copy.from.port];
      const std::string& to = stage.outputs[copy.to.port];
      const auto known = views.find(outwards ? from : to);
      if (known == views.end()) return std::nullopt;
      const std::optional<View> view = outwards
                                           ? across(known->second, copy.from, copy.to, copy.box)
                                           : across(known->second, copy.to, copy.from, copy.box);
      if (!view || !views.emplace(outwards ? to : from, *view).second) return std::nullopt;
    }
  }
  return views;
}

// Replaces the device's ports by the model's own tensors, in the order of the buffers.
bool fold_side(Plan& plan, std::vector<std::string>& ports, const std::vector<Stage>& transforms,
               Side side) {
  const auto views = follow(plan, ports, transforms, side);
  if (!views) return false;
  const std::vector<std::string>& ends = side == Side::inputs ? plan.inputs : plan.outputs;
  if (!std::ranges::all_of(ends, [&](const auto& name) { return views->contains(name); })) {
    return false;
  }
  std::vector<TensorSpec> folded;
  for (const std::string& port : ports) {
    const std::size_t first = folded.size();
    for (const std::string& name : ends) {
      const TensorSpec& spec = views->at(name).spec;
      if (spec.buffer != port) continue;
      if (side == Side::inputs && spec.shape != plan.tensor(name).shape) return false;
      folded.emplace_back(spec).name = name;
    }
    if (folded.size() == first) return false;
    if (folded.size() == first + 1) folded.back().buffer.clear();
  }
  ports.clear();
  for (const TensorSpec& spec : folded) {
    const Shape& shape = plan.tensor(spec.name).shape;
    if (shape != spec.shape) plan.reshapes[spec.name] = shape;
    ports.push_back(spec.name);
  }
  std::erase_if(plan.tensors, [&](const TensorSpec& spec) { return views->contains(spec.name); });
  plan.tensors.insert(plan.tensors.end(), folded.begin(), folded.end());
  return true;
}

bool read_later(const std::vector<Stage>& stages, std::size_t device) {
  std::set<std::string> early;
  for (std::size_t i = 0; i <= device; ++i) {
    early.insert(stages[i].inputs.begin(), stages[i].inputs.end());
  }
  return std::any_of(stages.begin() + device + 1, stages.end(), [&](const Stage& stage) {
    return std::ranges::any_of(stage.inputs,
                               [&](const auto& name) { return early.contains(name); });
  });
}

}  // namespace

void fold_transforms(Plan& plan) {
  std::vector<Stage>& stages = plan.stages;
  const auto is_transform = [](const Stage& stage) { return stage.kind == StageKind::transform; };
  const auto last = std::find_if_not(stages.rbegin(), stages.rend(), is_transform);
  if (last == stages.rend()) return;
  if (last != stages.rbegin() && last->kind == StageKind::device &&
      fold_side(plan, last->outputs, {last.base(), stages.end()}, Side::outputs)) {
    stages.erase(last.base(), stages.end());
  }
  const auto first = std::ranges::find_if_not(stages, is_transform);
  if (first != stages.begin() && first->kind == StageKind::device &&
      !read_later(stages, first - stages.begin()) &&
      fold_side(plan, first->inputs, {std::reverse_iterator(first), stages.rend()}, Side::inputs)) {
    stages.erase(stages.begin(), first);
  }
}

}  // namespace amble::plan

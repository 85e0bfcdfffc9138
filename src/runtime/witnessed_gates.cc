#include "runtime/witnessed_gates.h"

#include <algorithm>

#include "base/error.h"
#include "base/tensor_spec.h"
#include "host/binding/possible_views.h"
#include "host/bound/hint_evidence.h"

namespace amble::runtime {

using host::GateHint;

WitnessedGates::WitnessedGates(plan::Plan& plan, plan::Stage& stage) : plan_(plan), stage_(stage) {
  std::erase_if(plan.gate_hints, [&](const GateHint& hint) {
    if (!hint.added || std::erase(stage.outputs, hint.maxima) == 0) return false;
    added_.push_back(hint);
    return true;
  });
}

void WitnessedGates::find(const Call& call, std::vector<TensorSpec>& bound) {
  if (!plan_.task || plan_.task->kind != TaskKind::detect) return;
  for (const TensorSpec& tensor : plan_.decoder_tensors()) {
    const bool is_own = std::ranges::count(stage_.outputs, tensor.name) > 0;
    const bool is_gated = std::ranges::count(plan_.gate_hints, tensor.name, &GateHint::tensor) > 0;
    if (is_own && !is_gated && tensor.shape.size() > 2 && tensor.shape[1] > 1) {
      find_for(tensor.name, call, bound);
    }
  }
}

void WitnessedGates::find_for(const std::string& scores, const Call& call,
                              std::vector<TensorSpec>& bound) {
  const auto place = std::ranges::find(bound, scores, &TensorSpec::name) - bound.begin();
  const host::SeenOutput seen = {checked(plan_.tensor(scores)), call.buffers[place]};
  Shape shape = seen.spec.shape;
  shape[1] = 1;
  for (std::size_t i = 0; i < bound.size(); ++i) {
    if (std::ranges::count(stage_.outputs, bound[i].name) > 0) continue;
    const std::optional<GateHint> added = added_hint(scores, call.described[i].name, call);
    for (host::PossibleView& possible : host::possible_views(call.described[i], shape)) {
      possible.view.name = added ? added->maxima : text("(bound of {})", scores);
      const host::SeenOutput other = {checked(possible.view), call.buffers[i]};
      // A flat output looks alike in every axis order, but a runtime uses one for all its outputs.
      const bool lies_alike = call.axes.contains(scores) && call.axes.at(scores) == possible.axes;
      const bool is_added = added && lies_alike && !host::contradicts(*added, seen, other);
      const std::optional<GateHint> hint = is_added ? added : host::established_hint(seen, other);
      if (!hint) continue;
      adopt(*hint, other.spec);
      bound[i].name = hint->maxima;
      return;
    }
  }
}

// The gate that Amble added under this name, made to fit what the device has applied to the scores.
std::optional<GateHint> WitnessedGates::added_hint(const std::string& scores,
                                                   const std::string& output,
                                                   const Call& call) const {
  const auto found = std::ranges::find(added_, output, &GateHint::maxima);
  if (found == added_.end() || found->tensor != scores) return std::nullopt;
  GateHint hint = *found;
  const auto shown = call.activations.find(scores);
  if (shown == call.activations.end()) return hint;
  hint.witnessed = true;
  if (!shown->second) return hint;
  if (shown->second != host::Activation::sigmoid || !hint.of_sigmoids) return std::nullopt;
  hint.of_sigmoids = false;
  hint.slack += host::sigmoid_error;
  return hint;
}

void WitnessedGates::adopt(const GateHint& hint, const TensorSpec& view) {
  std::erase_if(plan_.tensors, [&](const TensorSpec& tensor) { return tensor.name == view.name; });
  plan_.tensors.push_back(view);
  stage_.outputs.push_back(view.name);
  plan_.gate_hints.push_back(hint);
}

}  // namespace amble::runtime

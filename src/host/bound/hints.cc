#include "host/bound/hints.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "host/binding/activations.h"
#include "host/binding/binder.h"

namespace amble::host {
namespace {

// A step of bfloat16, which is the coarsest floating type, as a share of the value; and the step
// of float16 near 0.
constexpr float relative_float_step = 0x1p-7f;
constexpr float least_float_step = 0x1p-24f;

bool has_top_byte_keys(const TensorSpec& spec) {
  return spec.type <= ElementType::float32 && spec.type != ElementType::int32;
}

// A device may apply an activation that the model leaves to the host. A hint that was made for
// logits is then wrong.
bool holds_what_the_hint_expects(const GateHint& hint, const TensorSpec& input,
                                 const TensorSpec& bound) {
  if (hint.witnessed) return true;
  if (hint.of_sigmoids) return content_of(input) == Content::logits;
  if (hint.kind == GateHint::Kind::sum) return true;
  const bool same_codes = element_size(input.type) == 1 && bound.type == input.type &&
                          bound.quantization == input.quantization;
  return same_codes ||
         (content_of(input) != Content::unknown && content_of(input) == content_of(bound));
}

float step_at(const BoundLoad& load, float value) {
  if (!is_floating(load.type)) return load.scale;
  return std::isfinite(value) ? std::abs(value) * relative_float_step + least_float_step : 0;
}

float value_of_code(const BoundLoad& load, double code) {
  return (static_cast<float>(code) - load.zero_point) * load.scale;
}

// The least that the bound can be before it is rounded, if one element has this key.
float least_term(const GateHint& hint, const BoundLoad& element, int key) {
  float value = element.values_with_top_byte(key).lowest;
  const bool saturated = !is_floating(element.type) &&
                         value <= value_of_code(element, code_range(element.type).lowest);
  value = saturated ? -INFINITY : value - step_at(element, value);
  if (hint.of_sigmoids) value = kernels::evaluate(kernels::Op::sigmoid, value) - sigmoid_error;
  return std::min(value, hint.limit) - hint.slack;
}

// The most that the bound can have been before it was rounded to this key.
float most_before_rounding(const BoundLoad& bound, int key) {
  const Bounds values = bound.values_with_top_byte(key);
  const bool saturated = !is_floating(bound.type) &&
                         values.highest >= value_of_code(bound, code_range(bound.type).highest);
  if (saturated || values.may_be_nan) return INFINITY;
  return values.highest + 2 * step_at(bound, values.highest);
}

// The element's own code may be any at or below the highest one.
ByteTable for_highest_code(ByteTable ceiling, ElementType type) {
  const int flip = rank_flip(type);
  for (int rank = 1; rank < 256; ++rank) {
    ceiling[rank ^ flip] = std::max(ceiling[rank ^ flip], ceiling[(rank - 1) ^ flip]);
  }
  return ceiling;
}

}  // namespace

std::shared_ptr<const BoundHint> bind_hint(const TensorSpec& input, std::span<const GateHint> hints,
                                           const std::vector<TensorSpec>& tensors) {
  for (const GateHint& hint : hints) {
    const bool present = std::ranges::count(tensors, hint.maxima, &TensorSpec::name) > 0;
    if (hint.tensor != input.name || !present || hint.axis >= std::ssize(input.shape)) continue;
    Shape shape = input.shape;
    shape[hint.axis] = 1;
    const Binding binding = bind_tensors(std::vector<NamedShape>{{hint.maxima, shape}}, tensors);
    const TensorSpec& bound = binding.samples[0];
    const std::size_t scales = bound.quantization.scales.size();
    const bool readable = has_top_byte_keys(input) && has_top_byte_keys(bound) &&
                          bound.shape == shape && scales == (is_floating(bound.type) ? 0 : 1);
    if (!readable || !holds_what_the_hint_expects(hint, input, bound)) continue;
    return std::make_shared<const BoundHint>(BoundHint{hint, {bound, binding.tensors[0]}});
  }
  return nullptr;
}

bool is_exact(const GateHint& hint, const BoundLoad& element, const BoundLoad& bound) {
  const bool plain = hint.kind == GateHint::Kind::maximum && !hint.of_sigmoids &&
                     hint.limit == INFINITY && hint.slack == 0;
  return plain && element.bytes.size() == 1 && element.type == bound.type &&
         element.zero_point == bound.zero_point && element.scale == bound.scale;
}

ByteTable hinted_ceiling(const ByteTable& ceiling, const GateHint& hint, const BoundLoad& element,
                         const BoundLoad& bound) {
  if (is_exact(hint, element, bound)) return for_highest_code(ceiling, element.type);
  ByteTable least;
  for (int key = 0; key < 256; ++key) least[key] = least_term(hint, element, key);
  ByteTable hinted;
  for (int key = 0; key < 256; ++key) {
    const float most = most_before_rounding(bound, key);
    hinted[key] = -INFINITY;
    for (int own = 0; own < 256; ++own) {
      if (least[own] <= most) hinted[key] = std::max(hinted[key], ceiling[own]);
    }
  }
  return hinted;
}

}  // namespace amble::host

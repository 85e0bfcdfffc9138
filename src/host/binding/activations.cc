#include "host/binding/activations.h"

#include <algorithm>
#include <cmath>

#include "amble/convert.h"
#include "base/element.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

// The real values that a tensor's codes can stand for.
struct Reach {
  double below = 0;  // The distance from 0 down to the lowest.
  double above = 0;
};

std::optional<Reach> reach_of(const TensorSpec& tensor) {
  if (is_floating(tensor.type) || tensor.quantization.scales.empty()) return std::nullopt;
  const Quantization q = checked(tensor).quantization;
  const CodeRange codes = code_range(tensor.type);
  Reach reach;
  for (std::size_t i = 0; i < q.scales.size(); ++i) {
    reach.below = std::max(reach.below, (q.zero_points[i] - codes.lowest) * q.scales[i]);
    reach.above = std::max(reach.above, (codes.highest - q.zero_points[i]) * q.scales[i]);
  }
  return reach;
}

std::vector<float> values_in(const TensorSpec& spec, Bytes sample) {
  std::vector<float> values(element_count(spec.shape));
  unpack(spec, sample, values);
  return values;
}

}  // namespace

Content content_of(const TensorSpec& tensor, Bytes sample) {
  if (const std::optional<Reach> reach = reach_of(tensor)) {
    // Calibration gives probabilities a range of at most 1, and rounding a scale may double it.
    const double furthest = std::max(reach->below, reach->above);
    if (furthest < 1.05) return Content::probabilities;
    if (furthest > 2.1) return Content::logits;
  }
  if (sample.empty() || element_count(tensor.shape) == 0) return Content::unknown;
  const auto [lowest, highest] = std::ranges::minmax(values_in(tensor, sample));
  if (lowest < 0 || highest > 1.01f) return Content::logits;
  return highest > 0 ? Content::probabilities : Content::unknown;
}

std::optional<bool> goes_below(float floor, const TensorSpec& tensor, Bytes sample) {
  const std::optional<Reach> reach = reach_of(tensor);
  const std::vector<float>& scales = tensor.quantization.scales;
  const float margin = reach ? 2 * std::ranges::max(scales) : 0.01f;
  if (reach && scales.size() == 1) {
    // A range that is symmetric reaches as far down as up, whatever the values do.
    const bool symmetric = std::abs(reach->below - reach->above) < 1.5 * scales[0];
    const bool below = -reach->below < floor - margin;
    if (!below || !symmetric) return below;
  }
  if (sample.empty()) return std::nullopt;
  return std::ranges::min(values_in(tensor, sample)) < floor - margin;
}

bool leans_negative(const TensorSpec& tensor) {
  const std::optional<Reach> reach = reach_of(tensor);
  return reach && reach->below > 1.5 * reach->above;
}

float logit_of(float probability, Activation activation) {
  const float p = std::clamp(probability, least_probability, 1.0f);
  return activation == Activation::sigmoid ? std::log(p) - std::log1p(-p) : std::log(p);
}

}  // namespace amble::host

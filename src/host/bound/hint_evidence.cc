#include "host/bound/hint_evidence.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "amble/convert.h"
#include "base/element.h"
#include "base/shape.h"
#include "host/binding/activations.h"

namespace amble::host {
namespace {

// A channel is seen to count where leaving it out would change the result by this many times what
// rounding can.
constexpr double clear_margin = 5;
// Two tensors of fewer pixels may agree by chance.
constexpr std::int64_t fewest_pixels_as_evidence = 16;

// The real values of an output, by pixel and channel. The samples of a batch are further pixels.
class SeenValues {
 public:
  explicit SeenValues(const SeenOutput& output)
      : spec_(output.spec),
        values_(element_count(spec_.shape)),
        plane_(element_count(spec_.shape) / spec_.shape[0] / channels()) {
    unpack(spec_, output.buffer, values_);
  }

  std::int64_t channels() const { return spec_.shape[1]; }
  std::int64_t pixels() const { return std::ssize(values_) / channels(); }
  const std::vector<float>& all() const { return values_; }

  double at(std::int64_t pixel, std::int64_t channel = 0) const {
    return values_[(pixel / plane_ * channels() + channel) * plane_ + pixel % plane_];
  }

  // The distance to the next value that the type can hold. For float32 it is many such distances,
  // which covers the order of a sum and the way that a sigmoid is computed.
  double step(double value) const {
    if (spec_.type == ElementType::float32) return std::abs(value) * 1e-4 + 1e-7;
    if (spec_.type == ElementType::float16) return std::abs(value) * 0x1p-10 + 0x1p-24;
    if (spec_.type == ElementType::bfloat16) return std::abs(value) * 0x1p-7 + 0x1p-24;
    return std::ranges::max(spec_.quantization.scales);
  }

  // Whether the value has the lowest or the highest code, and so stands for any beyond it.
  bool is_lowest(double value) const { return is_at(code_range(spec_.type).lowest, value); }
  bool is_highest(double value) const { return is_at(code_range(spec_.type).highest, value); }

 private:
  bool is_at(double code, double value) const {
    if (is_floating(spec_.type)) return false;
    const Quantization& q = spec_.quantization;
    return std::abs((code - q.zero_points[0]) * q.scales[0] - value) < q.scales[0] / 2;
  }

  const TensorSpec& spec_;
  std::vector<float> values_;
  std::int64_t plane_;
};

double term_of(const GateHint& hint, double value) {
  return hint.of_sigmoids ? 1 / (1 + std::exp(-value)) : value;
}

// What a hint expects at one pixel.
struct Reduced {
  double value = 0;
  double rounding = 0;  // How far it moves if each channel moves by the given share of a step.
  double highest = -INFINITY;
  double second = -INFINITY;
};

Reduced reduced_at(const GateHint& hint, const SeenValues& scores, std::int64_t pixel,
                   double steps) {
  const bool sums = hint.kind == GateHint::Kind::sum;
  Reduced reduced;
  for (std::int64_t channel = 0; channel < scores.channels(); ++channel) {
    const double value = scores.at(pixel, channel);
    const double term = term_of(hint, value);
    const double rounding =
        steps > 0 ? term_of(hint, value + steps * scores.step(value)) - term : 0;
    reduced.value += term;
    reduced.rounding = sums ? reduced.rounding + rounding : std::max(reduced.rounding, rounding);
    reduced.second = std::max(reduced.second, std::min(reduced.highest, term));
    reduced.highest = std::max(reduced.highest, term);
  }
  if (!sums) reduced.value = reduced.highest;
  return reduced;
}

// The hint with its limit and slack, if the values establish it. The device may have used the
// scores before they were rounded by `steps`.
std::optional<GateHint> fitted_hint(GateHint hint, const SeenValues& scores,
                                    const SeenValues& bound, double steps) {
  const double top = std::ranges::max(bound.all());
  std::vector<bool> counts(scores.channels());
  double limit = -INFINITY;
  for (std::int64_t pixel = 0; pixel < scores.pixels(); ++pixel) {
    const Reduced expected = reduced_at(hint, scores, pixel, steps);
    const double seen = bound.at(pixel);
    const double tolerance = 2 * bound.step(seen) + expected.rounding;
    const bool is_clipped = seen == top && expected.value > top;
    if (!is_clipped && !(std::abs(seen - expected.value) <= tolerance)) return std::nullopt;
    if (!is_clipped) hint.slack = std::max(hint.slack, static_cast<float>(expected.highest - seen));
    limit = std::max(limit, std::min(expected.highest, seen));
    for (std::int64_t channel = 0; channel < scores.channels(); ++channel) {
      const double term = term_of(hint, scores.at(pixel, channel));
      const double highest_other = term == expected.highest ? expected.second : expected.highest;
      const double without =
          hint.kind == GateHint::Kind::sum ? expected.value - term : highest_other;
      if (seen - without > clear_margin * tolerance) counts[channel] = true;
    }
  }
  if (std::ranges::count(counts, false) > 0) return std::nullopt;
  hint.limit = static_cast<float>(limit);
  return hint;
}

bool has_real_values(const TensorSpec& spec) {
  return is_floating(spec.type) ? spec.type <= ElementType::float32
                                : spec.quantization.scales.size() == 1;
}

}  // namespace

bool contradicts(const GateHint& hint, const SeenOutput& scores, const SeenOutput& bound) {
  if (!has_real_values(scores.spec) || !has_real_values(bound.spec)) return true;
  const SeenValues own(scores);
  const SeenValues bounds(bound);
  for (std::int64_t pixel = 0; pixel < own.pixels(); ++pixel) {
    const double seen = bounds.at(pixel);
    if (bounds.is_highest(seen)) continue;
    double highest = -INFINITY;
    for (std::int64_t c = 0; c < own.channels(); ++c) highest = std::max(highest, own.at(pixel, c));
    if (own.is_lowest(highest)) continue;
    const double term =
        term_of(hint, highest - own.step(highest)) - (hint.of_sigmoids ? sigmoid_error : 0);
    const double least = std::min<double>(term, hint.limit) - hint.slack;
    if (!(seen + 2 * bounds.step(seen) >= least)) return true;
  }
  return false;
}

std::optional<GateHint> established_hint(const SeenOutput& scores, const SeenOutput& bound) {
  if (!has_real_values(scores.spec) || !has_real_values(bound.spec)) return std::nullopt;
  const SeenValues own(scores);
  const SeenValues bounds(bound);
  if (own.pixels() < fewest_pixels_as_evidence) return std::nullopt;
  // A sum bounds its terms only if none is negative.
  const bool are_probabilities = std::ranges::min(own.all()) >= 0 &&
                                 content_of(scores.spec, scores.buffer) == Content::probabilities;
  for (const GateHint::Kind kind : {GateHint::Kind::maximum, GateHint::Kind::sum}) {
    for (const bool of_sigmoids : {false, true}) {
      if (kind == GateHint::Kind::sum && !of_sigmoids && !are_probabilities) continue;
      const GateHint hint = {.maxima = bound.spec.name,
                             .tensor = scores.spec.name,
                             .kind = kind,
                             .of_sigmoids = of_sigmoids,
                             .witnessed = true};
      for (const double steps : {0.0, 0.5}) {
        std::optional<GateHint> fitted = fitted_hint(hint, own, bounds, steps);
        if (fitted) return fitted;
      }
    }
  }
  return std::nullopt;
}

}  // namespace amble::host

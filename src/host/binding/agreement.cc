#include "host/binding/agreement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/element.h"
#include "base/layout.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

using Numbers = std::vector<double>;

// Misread axes stay far below this, and a poorly quantized output above it.
constexpr double least_correlation = 0.5;
// Differences that never count: as a share of the variance, and of the values' mean square.
constexpr double negligible_variance = 0.04;
constexpr double negligible_square = 0.0025;
constexpr std::size_t fewest_for_a_mean = 16;
constexpr std::size_t fewest_in_a_channel = 3;

double mean_product(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

double mean_square(const Numbers& values) {
  return mean_product(values, values);
}

Numbers without_means(Numbers values, const std::vector<int>& groups) {
  Numbers sums(std::ranges::max(groups) + 1);
  std::vector<int> counts(sums.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums[groups[i]] += values[i];
    ++counts[groups[i]];
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= sums[groups[i]] / counts[groups[i]];
  return values;
}

// Each channel has a bias of its own, which any input brings out and which so proves nothing. The
// channels are taken to be the axis whose means explain the most.
std::vector<int> channels_of(const TensorSamples& samples, const std::vector<Shape>& coordinates) {
  const Numbers values(samples.values[0].begin(), samples.values[0].end());
  if (values.size() < fewest_for_a_mean) return {};
  std::vector<int> best(values.size());
  double least = mean_square(without_means(values, best)) / static_cast<double>(values.size() - 1);
  for (std::size_t axis = 0; axis < samples.shape.size(); ++axis) {
    const auto size = static_cast<std::size_t>(samples.shape[axis]);
    if (size * fewest_in_a_channel > values.size()) continue;
    std::vector<int> groups;
    groups.reserve(values.size());
    for (const Shape& place : coordinates) groups.push_back(static_cast<int>(place[axis]));
    const double left =
        mean_square(without_means(values, groups)) / static_cast<double>(values.size() - size);
    if (left >= least) continue;
    least = left;
    best = std::move(groups);
  }
  return best;
}

StoredValue real_value(const TensorSpec& tensor, const Shape& place, double code) {
  const CodeRange codes = code_range(tensor.type);
  const Quantization& q = tensor.quantization;
  const double unit = is_floating(tensor.type) ? 0 : 1;
  if (q.scales.empty()) return {code, codes.lowest, codes.highest, unit};
  const std::size_t entry = q.scales.size() > 1 ? place[q.axis] : 0;
  const double scale = q.scales[entry];
  const double zero = q.zero_points[entry];
  return {(code - zero) * scale, (codes.lowest - zero) * scale, (codes.highest - zero) * scale,
          unit * scale};
}

bool could_be_probabilities(const std::vector<StoredValue>& stored) {
  return std::ranges::all_of(stored, [](const StoredValue& s) {
    return std::abs(s.value - 0.5) <= 0.501 + s.step && s.step < 0.1;
  });
}

// The least probability that floats tell from 0. Zeros show that they were codes once.
double finest_probability(const std::vector<StoredValue>& stored) {
  constexpr double finest = 1e-7;
  double least_positive = 1.0 / 256;
  bool has_zero = false;
  for (const StoredValue& s : stored) {
    has_zero |= s.value <= 0;
    if (s.value > 0) least_positive = std::min(least_positive, s.value);
  }
  return has_zero ? std::max(least_positive, finest) : finest;
}

void undo_activation(std::vector<StoredValue>& stored, Activation activation) {
  constexpr double finest_below_one = 1e-3;  // For float16.
  const double finest = finest_probability(stored);
  for (StoredValue& s : stored) {
    const double floor = s.step > 0 ? s.step : finest;
    const double ceiling = 1 - std::max(floor, finest_below_one);
    const auto logit = [&](double p) {
      return logit_of(static_cast<float>(std::clamp(p, floor, ceiling)), activation);
    };
    s = {logit(s.value), logit(s.lowest), logit(s.highest), 0};
  }
}

// A runtime may hand out floats that it has made from codes. Their range is not reported, but shows
// as an extreme that repeats. It is believed only where it leaves the middle half of the values, or
// cuts off logits that are too low to matter, which may be nearly all.
void narrow_to_saturation(std::vector<StoredValue>& stored, Numbers expected) {
  constexpr int least_repeats = 3;
  constexpr double negligible_logit = -4;
  if (expected.size() < fewest_for_a_mean) return;
  std::ranges::sort(expected);
  const auto [least, most] = std::ranges::minmax(stored, {}, &StoredValue::value);
  const auto repeats = [&](const StoredValue& extreme) {
    return std::ranges::count(stored, extreme.value, &StoredValue::value) >= least_repeats;
  };
  const bool has_floor = repeats(least);
  const bool has_ceiling = repeats(most);
  const double floor =
      std::min(least.value, std::max(expected[expected.size() / 4], negligible_logit));
  const double ceiling = std::max(most.value, expected[expected.size() * 3 / 4]);
  for (StoredValue& s : stored) {
    if (has_floor) s.lowest = std::max(s.lowest, floor);
    if (has_ceiling) s.highest = std::min(s.highest, ceiling);
  }
}

double within(double value, const StoredValue& range) {
  return std::min(std::max(value, range.lowest), range.highest);
}

}  // namespace

Expectation::Expectation(const TensorSamples& samples, const TensorSpec& planned)
    : samples_(samples) {
  const TensorSpec spec = checked(planned);
  for (const std::int64_t index : samples.indices) {
    coordinates_.push_back(unravel(index, samples.shape));
    planned_.push_back(real_value(spec, coordinates_.back(), 0));
  }
  channels_ = channels_of(samples, coordinates_);
}

std::vector<std::int64_t> Expectation::addresses(const TensorSpec& view) const {
  std::vector<std::int64_t> found;
  found.reserve(coordinates_.size());
  for (const Shape& place : coordinates_) found.push_back(address_of(view.layout, place));
  return found;
}

std::vector<StoredValue> Expectation::read(const TensorSpec& view, Bytes buffer) const {
  require_buffer(view, buffer.size());
  std::vector<StoredValue> stored;
  stored.reserve(coordinates_.size());
  std::vector<std::byte> element(element_size(view.type));
  for (const Shape& place : coordinates_) {
    for (int byte = 0; byte < std::ssize(element); ++byte) {
      element[byte] = buffer[address_of(view.layout, place, byte)];
    }
    stored.push_back(real_value(view, place, load_element(view.type, element.data())));
  }
  return stored;
}

std::vector<std::optional<Activation>> Expectation::activations() const {
  if (samples_.after_softmax.empty()) return {std::nullopt, Activation::sigmoid};
  return {std::nullopt, Activation::sigmoid, Activation::softmax};
}

Numbers Expectation::centred(Numbers values) const {
  return channels_.empty() ? values : without_means(std::move(values), channels_);
}

// The variance against which a difference counts as small. A handful of values, such as the logit
// of a classifier with two classes, may lie near 0 by chance, so the other forms show their size.
double Expectation::natural_spread(const Numbers& expected) const {
  double spread = mean_square(centred(expected));
  if (!channels_.empty()) return spread;
  for (const std::vector<float>& form : samples_.values) {
    spread = std::max(spread, mean_square({form.begin(), form.end()}));
  }
  return spread;
}

Agreement Expectation::compare(std::vector<StoredValue> stored,
                               std::optional<Activation> activation, int form) const {
  constexpr double never = std::numeric_limits<double>::infinity();
  const auto is_finite = [](const StoredValue& s) { return std::isfinite(s.value); };
  if (!std::ranges::all_of(stored, is_finite) || (activation && !could_be_probabilities(stored))) {
    return {.error = never};
  }
  const bool is_softmax = activation == Activation::softmax;
  Numbers expected;
  for (const float value : (is_softmax ? samples_.after_softmax : samples_.values)[form]) {
    expected.push_back(is_softmax ? logit_of(value, Activation::softmax) : value);
  }
  const double spread = natural_spread(expected);
  const double square = mean_square(expected);
  const bool is_float = stored[0].step == 0;
  if (activation) undo_activation(stored, *activation);
  if (is_float) narrow_to_saturation(stored, expected);

  // Each side is clipped to the other's range, and rounding to either's codes is allowed for.
  Numbers seen;
  Numbers differences;
  Numbers steps;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    expected[i] = within(expected[i], stored[i]);
    seen.push_back(is_softmax ? stored[i].value : within(stored[i].value, planned_[i]));
    if (!is_softmax) expected[i] = within(expected[i], planned_[i]);
    differences.push_back(seen[i] - expected[i]);
    steps.push_back(std::max(stored[i].step, planned_[i].step));
  }
  const double rounding = mean_square(steps) / 4;
  const double difference = mean_square(differences);
  const double variance = mean_square(
      channels_.empty() ? expected : without_means(expected, std::vector<int>(expected.size())));
  expected = centred(std::move(expected));
  seen = centred(std::move(seen));
  const double signal = mean_square(expected);
  const double noise_floor = rounding / 3 + 1e-4 * spread + 1e-12 * square + 1e-30;

  Agreement result = {.error = std::sqrt(difference),
                      .misfit = (difference + noise_floor) / (difference + noise_floor + signal)};
  if (const double both = signal * mean_square(seen); signal > noise_floor && both > 0) {
    result.correlation = mean_product(seen, expected) / std::sqrt(both);
  }
  // A wrong scale or zero point leaves the correlation as it is. So the difference must also be no
  // larger than the noise that the correlation shows.
  const double unexplained = 1 - result.correlation * result.correlation;
  const double excess = difference - rounding - negligible_square * square;
  const bool is_faint = signal <= negligible_variance * spread + rounding;
  if (!is_faint && result.correlation >= least_correlation &&
      excess <= (2 * unexplained + negligible_variance) * variance) {
    result.verdict = Verdict::agrees;
  } else if (excess <= negligible_variance * spread) {
    result.verdict = Verdict::flat;
  }
  return result;
}

}  // namespace amble::host

#include "compile/quantize/calibrate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "compile/quantize/turned_photo.h"
#include "graph/session.h"

namespace amble::compiler {
namespace {

// The leading bits of a float choose its bin, so bins are 3% wide at any magnitude.
constexpr int bin_bits = 14;
// The histogram of a larger tensor takes only some of its elements, an odd distance apart.
constexpr std::size_t most_counted = 1 << 14;
// With fewer photos, many channels have not yet shown their range.
constexpr int enough_photos = 16;
// Below these, x * Sigmoid(x) is as good as 0, and a hard swish is 0.
constexpr float swish_floor = -8;
constexpr float hard_swish_floor = -3;

// Every float value that could get a scale.
std::vector<std::string> observed_values(const Flow& flow) {
  std::vector<std::string> values;
  for (const graph::Node& node : flow.graph().nodes) {
    if (node.is("Sigmoid") && flow.in_swish(node)) continue;
    for (const std::string& value : node.outputs) {
      const bool real =
          flow.elements(value) > 0 && flow.graph().types.at(value).type == ElementType::float32;
      if (real) values.push_back(value);
    }
  }
  return values;
}

Observed nothing_seen(const Flow& flow, const std::string& value) {
  const std::vector<graph::Node>& nodes = flow.graph().nodes;
  const std::vector<int>& readers = flow.readers(value);
  if (flow.is_output(value) || readers.empty()) return Observed();
  const graph::Node& first = nodes[readers[0]];
  if (readers.size() == 1 && first.is("HardSwish")) return Observed(hard_swish_floor);
  const bool swish = readers.size() == 2 && first.is("Sigmoid") && flow.in_swish(first);
  return swish ? Observed(swish_floor) : Observed();
}

struct RunSummary {
  Range range;
  double sum = 0;
};

// Keeps several of each figure, so that the compiler can use SIMD.
RunSummary summarise(std::span<const float> values) {
  constexpr std::size_t lanes = 4;
  std::array<float, lanes> lows = {};
  std::array<float, lanes> highs = {};
  std::array<float, lanes> sums = {};
  const std::size_t whole = values.size() / lanes * lanes;
  for (std::size_t start = 0; start < whole; start += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const float value = values[start + lane];
      lows[lane] = lows[lane] < value ? lows[lane] : value;
      highs[lane] = highs[lane] > value ? highs[lane] : value;
      sums[lane] += value;
    }
  }
  RunSummary summary{{std::ranges::min(lows), std::ranges::max(highs)}};
  for (const float sum : sums) summary.sum += sum;
  const bool finite = std::isfinite(summary.sum);
  if (!finite) summary = {};
  for (const float value : values.subspan(finite ? whole : 0)) {
    if (!std::isfinite(value)) continue;
    summary.range = {std::min(summary.range.low, value), std::max(summary.range.high, value)};
    summary.sum += value;
  }
  return summary;
}

}  // namespace

void Observed::add(const Tensor& tensor) {
  const std::span<const float> values = elements<float>(tensor);
  const std::size_t channels = tensor.shape.size() > 1 ? tensor.shape[1] : 1;
  const std::size_t run = tensor.shape.size() > 1 ? dense_strides(tensor.shape)[1] : values.size();
  if (values.empty()) return;
  channel_sums_.resize(channels);
  channel_ranges_.resize(channels);
  per_channel_ += static_cast<double>(values.size()) / static_cast<double>(channels);
  for (std::size_t start = 0; start < values.size(); start += run) {
    const std::size_t channel = start / run % channels;
    const auto [seen, sum] = summarise(values.subspan(start, run));
    Range& range = channel_ranges_[channel];
    range = {std::min(range.low, std::max(seen.low, floor_)), std::max(range.high, seen.high)};
    channel_sums_[channel] += sum;
  }
  std::vector<std::uint64_t> bins(1 << bin_bits);
  for (const auto& [bin, count] : filled_bins_) bins[bin] = count;
  const std::size_t distance = values.size() / most_counted | 1;
  for (std::size_t i = 0; i < values.size(); i += distance) {
    if (!std::isfinite(values[i])) continue;
    bins[std::bit_cast<std::uint32_t>(values[i]) >> (32 - bin_bits)] += distance;
  }
  filled_bins_.clear();
  for (std::uint32_t bin = 0; bin < bins.size(); ++bin) {
    if (bins[bin] > 0) filled_bins_.emplace_back(bin, bins[bin]);
  }
}

Observed Observed::divided(const std::vector<float>& factors) const {
  Observed result = *this;
  result.filled_bins_.clear();
  for (std::size_t c = 0; c < factors.size(); ++c) {
    result.channel_ranges_.at(c).low /= factors[c];
    result.channel_ranges_[c].high /= factors[c];
    result.channel_sums_[c] /= factors[c];
  }
  return result;
}

Range Observed::range() const {
  Range whole;
  for (const Range& range : channel_ranges_) {
    whole = {std::min(whole.low, range.low), std::max(whole.high, range.high)};
  }
  return whole;
}

std::vector<std::pair<float, double>> Observed::histogram() const {
  const auto [low, high] = range();
  std::vector<std::pair<float, double>> filled;
  for (const auto& [bin, count] : filled_bins_) {
    const auto centre = std::bit_cast<float>((2 * bin + 1) << (31 - bin_bits));
    filled.emplace_back(std::clamp(centre, low, high), static_cast<double>(count));
  }
  return filled;
}

std::vector<double> Observed::channel_means() const {
  std::vector<double> means = channel_sums_;
  for (double& mean : means) mean /= per_channel_;
  return means;
}

Calibration calibrate(const SourceModel& source, const Samples& samples) {
  Calibration calibration;
  if (samples.count <= 0) return calibration;
  calibration.has_few_samples = samples.count < enough_photos;
  const Flow flow(source.graph);
  graph::Graph exposed = source.graph;
  exposed.outputs = observed_values(flow);
  if (exposed.outputs.empty()) return calibration;
  const graph::Session session = naming_model(source, [&] { return graph::Session(exposed); });
  std::vector<Tensor> outputs;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    if (exposed.fixed_type(name) == nullptr || tensor.type != ElementType::float32) return;
    calibration.values.try_emplace(name, nothing_seen(flow, name)).first->second.add(tensor);
  };
  const auto observe = [&](const std::vector<Tensor>& inputs) {
    naming_model(source, [&] { session.run(inputs, outputs); });
    for (std::size_t i = 0; i < inputs.size(); ++i) add(exposed.inputs[i], inputs[i]);
    for (const Tensor& output : outputs) add(output.name, output);
  };
  Feeder feeder(source);
  for (int index = 0; index < samples.count; ++index) {
    const Sample sample = samples.get(index);
    const bool is_photo = sample.image.format != PixelFormat::unstated;
    calibration.from_photos &= is_photo;
    for (const std::vector<Tensor>& inputs : feeder.calls(sample)) {
      observe(inputs);
      ++calibration.calls;
      if (!is_photo || !calibration.has_few_samples) continue;
      observe(turned_photo(inputs, *source.preprocessing, Turn::mirror));
      observe(turned_photo(inputs, *source.preprocessing, Turn::topple));
    }
    report_progress(samples, index + 1);
  }
  return calibration;
}

Calibration equalized(const Calibration& calibration, const Equalization& equalization) {
  Calibration result = calibration;
  for (const auto& [name, value] : equalization.values) {
    const auto seen = calibration.values.find(value.original);
    result.values.erase(name);
    if (seen == calibration.values.end() || !value.by_channel) continue;
    result.values.emplace(name, seen->second.divided(value.factors));
  }
  return result;
}

}  // namespace amble::compiler

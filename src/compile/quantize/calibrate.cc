#include "compile/quantize/calibrate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "graph/session.h"

namespace amble::compiler {
namespace {

// The leading bits of a float choose its bin, so bins are 3% wide at any magnitude.
constexpr int bin_bits = 14;

// Every float value that could get a scale, and the watched ones.
std::vector<std::string> observed_values(const graph::Graph& graph,
                                         std::vector<std::string> values) {
  const Flow flow(graph);
  for (const graph::Node& node : graph.nodes) {
    if (node.is("Sigmoid") && flow.in_swish(node)) continue;
    for (const std::string& value : node.outputs) {
      const bool real =
          flow.elements(value) > 0 && graph.types.at(value).type == ElementType::float32;
      if (real) values.push_back(value);
    }
  }
  std::erase_if(values, [&](const std::string& value) { return flow.writer(value) < 0; });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

}  // namespace

void Observed::add(const Tensor& tensor) {
  const std::span<const float> values = elements<float>(tensor);
  const std::size_t channels = tensor.shape.size() > 1 ? tensor.shape[1] : 1;
  const std::size_t run = tensor.shape.size() > 1 ? dense_strides(tensor.shape)[1] : values.size();
  if (values.empty()) return;
  std::vector<std::uint64_t> bins(1 << bin_bits);
  for (const auto& [bin, count] : filled_bins_) bins[bin] = count;
  channel_sums_.resize(channels);
  channel_ranges_.resize(channels);
  per_channel_ += static_cast<double>(values.size()) / static_cast<double>(channels);
  for (std::size_t start = 0; start < values.size(); start += run) {
    const std::size_t channel = start / run % channels;
    Range range = channel_ranges_[channel];
    double sum = 0;
    for (const float value : values.subspan(start, run)) {
      if (!std::isfinite(value)) continue;
      ++bins[std::bit_cast<std::uint32_t>(value) >> (32 - bin_bits)];
      range = {std::min(range.low, value), std::max(range.high, value)};
      sum += value;
    }
    channel_sums_[channel] += sum;
    channel_ranges_[channel] = range;
    range_ = {std::min(range_.low, range.low), std::max(range_.high, range.high)};
  }
  filled_bins_.clear();
  for (std::uint32_t bin = 0; bin < bins.size(); ++bin) {
    if (bins[bin] > 0) filled_bins_.emplace_back(bin, bins[bin]);
  }
}

std::vector<std::pair<float, double>> Observed::histogram() const {
  std::vector<std::pair<float, double>> filled;
  for (const auto& [bin, count] : filled_bins_) {
    const auto centre = std::bit_cast<float>((2 * bin + 1) << (31 - bin_bits));
    filled.emplace_back(std::clamp(centre, range_.low, range_.high), static_cast<double>(count));
  }
  return filled;
}

std::vector<double> Observed::channel_means() const {
  std::vector<double> means = channel_sums_;
  for (double& mean : means) mean /= per_channel_;
  return means;
}

Calibration calibrate(const SourceModel& source, const Samples& samples,
                      const std::vector<std::string>& watched,
                      const std::function<void(const std::vector<Bytes>&)>& watch) {
  Calibration calibration;
  if (samples.count <= 0) return calibration;
  graph::Graph exposed = source.graph;
  exposed.outputs = observed_values(source.graph, watched);
  if (exposed.outputs.empty()) return calibration;
  const graph::Session session = naming_model(source, [&] { return graph::Session(exposed); });
  Feeder feeder(source);
  std::vector<Tensor> outputs;
  const auto observe = [&](const std::vector<Tensor>& inputs) {
    naming_model(source, [&] { session.run(inputs, outputs); });
    ++calibration.calls;
    std::map<std::string, const Tensor*> values;
    for (std::size_t i = 0; i < inputs.size(); ++i) values[exposed.inputs[i]] = &inputs[i];
    for (const Tensor& output : outputs) values[output.name] = &output;
    for (const auto& [name, tensor] : values) {
      const bool fixed = exposed.fixed_type(name) != nullptr;
      if (fixed && tensor->type == ElementType::float32) calibration.values[name].add(*tensor);
    }
    std::vector<Bytes> seen;
    seen.reserve(watched.size());
    for (const std::string& name : watched) seen.emplace_back(values.at(name)->bytes);
    watch(seen);
  };
  for (int index = 0; index < samples.count; ++index) {
    const Sample sample = samples.get(index);
    calibration.from_photos &= sample.image.format != PixelFormat::unstated;
    std::ranges::for_each(feeder.calls(sample), observe);
    report_progress(samples, index + 1);
  }
  return calibration;
}

}  // namespace amble::compiler

#include "compile/check/output_noise.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/shape.h"
#include "graph/operators.h"

namespace amble::compiler {
namespace {

// The values of a shorter channel say too little about its size.
constexpr std::int64_t shortest_channel = 8;
// Probabilities that are all below this mean "nothing", however they change.
constexpr double faint_probability = 0.02;
// A channel that is nearly always 0 is held to this share of its tensor's size.
constexpr double faint_channel = 1e-3;

// Leaves both with as many values, taken at the same ranks.
void keep_distributions(std::vector<double>& a, std::vector<double>& b) {
  for (std::vector<double>* values : {&a, &b}) {
    std::erase_if(*values, [](double value) { return std::isnan(value); });
    if (values->empty()) values->push_back(0);
    std::ranges::sort(*values);
  }
  std::vector<double> spread;
  spread.reserve(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) spread.push_back(b[i * b.size() / a.size()]);
  b = std::move(spread);
}

}  // namespace

bool selects_by_value(const graph::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const graph::Node& node) {
    return graph::is_any(node, {"Compress", "NonMaxSuppression", "NonZero", "TopK"});
  });
}

void OutputNoise::add(const Tensor& exact, const Tensor& rounded, bool any_order) {
  std::vector<double> own = to_doubles(exact);
  std::vector<double> other = to_doubles(rounded);
  any_order |= exact.shape != rounded.shape;
  if (any_order) keep_distributions(own, other);
  const Shape& shape = exact.shape;
  Sums& sums = tensors_[exact.name];
  const bool has_channels =
      !any_order && shape.size() > 2 && !own.empty() && dense_strides(shape)[1] >= shortest_channel;
  const std::size_t run = has_channels ? dense_strides(shape)[1] : own.size();
  const std::size_t channels = has_channels ? shape[1] : 1;
  sums.channels.resize(std::max(sums.channels.size(), channels));
  sums.counts_differences = !any_order && element_size(exact.type) != 1 && !is_floating(exact.type);
  for (std::size_t start = 0; start < own.size(); start += run) {
    Channel& channel = sums.channels[start / run % channels];
    for (std::size_t i = start; i < start + run; ++i) {
      const double value = own[i];
      if (!std::isfinite(value)) continue;
      const double error = std::isfinite(other[i]) ? value - other[i] : value;
      channel.count += 1;
      channel.signal += value * value;
      channel.noise += sums.counts_differences ? (error != 0 ? 1 : 0) : error * error;
      channel.within_unit &= value >= 0 && value <= 1;
    }
  }
}

double OutputNoise::error_of(const Sums& sums) {
  const auto pool = [](Channel& pooled, const Channel& channel) {
    pooled = {pooled.count + channel.count, pooled.signal + channel.signal,
              pooled.noise + channel.noise};
  };
  Channel whole;
  // These may be the probabilities of classes, most of which are absent, so they count as one.
  Channel unit;
  for (const Channel& channel : sums.channels) {
    pool(whole, channel);
    if (channel.within_unit) pool(unit, channel);
  }
  if (whole.noise == 0) return 0;
  if (sums.counts_differences) return whole.noise / whole.count;
  double squares = 0;
  double count = 0;
  const auto add = [&](const Channel& channel, double least_size) {
    if (channel.count == 0) return;
    const double signal = std::max(channel.signal, channel.count * least_size * least_size);
    squares += channel.noise < signal ? channel.noise / signal : 1;
    ++count;
  };
  add(unit, faint_probability);
  for (const Channel& channel : sums.channels) {
    if (!channel.within_unit) add(channel, faint_channel * std::sqrt(whole.signal / whole.count));
  }
  return std::sqrt(squares / count);
}

double OutputNoise::worst() const {
  double worst = 0;
  for (const auto& [name, sums] : tensors_) worst = std::max(worst, error_of(sums));
  return worst;
}

}  // namespace amble::compiler

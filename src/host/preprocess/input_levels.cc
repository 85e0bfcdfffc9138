#include "host/preprocess/input_levels.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

// With fewer codes than this from black to white, a network sees no picture.
constexpr double least_levels = 16;

// Whether codes from `codes.lowest` to `codes.highest`, one apart, can hold every channel's values.
bool holds_values(CodeRange codes, const Preprocessing& settings) {
  std::vector<ChannelSource> channels = settings.channels;
  if (channels.empty()) channels = {{.color = 0}, {.color = 1}, {.color = 2}};
  return std::ranges::all_of(channels, [&](const ChannelSource& channel) {
    const int color = settings.color == ColorOrder::grey ? 0 : std::clamp(channel.color, 0, 2);
    const auto value = [&](double level) {
      return (level - settings.mean[color]) / settings.std[color] * channel.scale + channel.bias;
    };
    const double span = std::abs(value(255) - value(0));
    const double held = std::abs(std::clamp(value(255), codes.lowest, codes.highest) -
                                 std::clamp(value(0), codes.lowest, codes.highest));
    // Settings that give no finite values are reported elsewhere, with their cause.
    return !std::isfinite(span) || (held >= least_levels && held >= 0.75 * span);
  });
}

}  // namespace

Preprocessing suited_to_input(Preprocessing settings, const TensorSpec& input) {
  const Quantization& q = input.quantization;
  if (is_floating(input.type) || (!q.scales.empty() && q.scales != std::vector{1.0f})) {
    return settings;
  }
  const int zero_point = q.scales.empty() ? 0 : q.zero_points[0];
  const CodeRange codes = code_range(input.type);
  const CodeRange values = {codes.lowest - zero_point, codes.highest - zero_point};
  if (holds_values(values, settings)) return settings;
  if (values.lowest != 0 || values.highest != 255) {
    fail(ErrorCode::invalid_argument,
         "input {} has a scale of 1 or none, at which its codes cannot hold the normalised pixels; "
         "give the scale and zero point that your runtime reports, or the model's mean and std",
         describe(input));
  }
  settings.mean = {0, 0, 0};
  settings.std = {1, 1, 1};
  for (ChannelSource& channel : settings.channels) {
    channel.scale = 1;
    channel.bias = 0;
  }
  return settings;
}

}  // namespace amble::host

#include "runtime/input_scalings.h"

#include <algorithm>
#include <array>

#include "base/element.h"
#include "host/preprocess/input_levels.h"

namespace amble::runtime {
namespace {

Preprocessing with_scaling(Preprocessing settings, float mean, float deviation) {
  settings.mean.fill(mean);
  settings.std.fill(deviation);
  for (ChannelSource& channel : settings.channels) {
    channel.scale = 1;
    channel.bias = 0;
  }
  return settings;
}

// Whether black to white would fill a fair share of the codes, with little of it cut off.
bool has_room_for(const TensorSpec& input, float mean, float deviation) {
  if (is_floating(input.type)) return true;
  const Quantization& q = input.quantization;
  if (q.scales.empty()) return false;
  const CodeRange codes = code_range(input.type);
  const auto code = [&](double level) {
    return (level - mean) / deviation / q.scales[0] + q.zero_points[0];
  };
  const double held = std::min(code(255), codes.highest) - std::max(code(0), codes.lowest);
  return held >= 64 && held >= 0.9 * (code(255) - code(0));
}

}  // namespace

std::vector<Preprocessing> input_scalings(const Preprocessing& own, const TensorSpec& input) {
  constexpr std::array<std::array<float, 2>, 3> usual = {{{0, 1}, {0, 255}, {127.5f, 127.5f}}};
  std::vector<Preprocessing> scalings = {own};
  const Preprocessing first = host::suited_to_input(own, input);
  for (const auto& [mean, deviation] : usual) {
    const Preprocessing other = with_scaling(own, mean, deviation);
    if (other != first && has_room_for(input, mean, deviation)) scalings.push_back(other);
  }
  return scalings;
}

Preprocessing corrected(Preprocessing current, const Preprocessing& own,
                        const Preprocessing& scaled, bool swapped) {
  if (scaled != own) current = with_scaling(std::move(current), scaled.mean[0], scaled.std[0]);
  if (!swapped || current.color != own.color || own.color == ColorOrder::grey) return current;
  current.color = own.color == ColorOrder::rgb ? ColorOrder::bgr : ColorOrder::rgb;
  std::ranges::reverse(current.mean);
  std::ranges::reverse(current.std);
  return current;
}

}  // namespace amble::runtime

#include "formats/pixel_scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/element.h"
#include "base/error.h"
#include "base/tensor_spec.h"

namespace amble::formats {
namespace {

struct Scaling {
  std::array<float, 3> mean;
  std::array<float, 3> std;
  // How far each end of a build's range may be from this scaling's, as a share of its width.
  // Calibration photos may lack pure black or white, so a scaling that is like no other gets room.
  float slack = 0;
};

// ImageNet's statistics get little room, because other data sets have similar ones.
constexpr std::array<Scaling, 4> usual_scalings = {{
    {{0, 0, 0}, {255, 255, 255}, 0.15f},
    {{0, 0, 0}, {1, 1, 1}, 0.15f},
    {{127.5f, 127.5f, 127.5f}, {127.5f, 127.5f, 127.5f}, 0.05f},
    {{123.675f, 116.28f, 103.53f}, {58.395f, 57.12f, 57.375f}, 0.01f},
}};

constexpr ValueRange empty_range = {std::numeric_limits<float>::infinity(),
                                    -std::numeric_limits<float>::infinity()};

void widen(ValueRange& range, double value) {
  range = {std::min(range[0], static_cast<float>(value)),
           std::max(range[1], static_cast<float>(value))};
}

bool is_near(ValueRange range, ValueRange expected, float slack) {
  const float most = slack * (expected[1] - expected[0]);
  return std::abs(range[0] - expected[0]) <= most && std::abs(range[1] - expected[1]) <= most;
}

}  // namespace

ValueRange range_of_photos(const Preprocessing& settings) {
  std::vector<ChannelSource> channels = settings.channels;
  if (channels.empty()) {
    channels = {{.color = 0}, {.color = 1}, {.color = 2}};
    if (settings.color == ColorOrder::grey) channels.resize(1);
  }
  ValueRange range = empty_range;
  for (const ChannelSource& channel : channels) {
    for (const float pixel : {0.0f, 255.0f}) {
      const float value =
          (pixel - settings.mean.at(channel.color)) / settings.std.at(channel.color);
      widen(range, value * channel.scale + channel.bias);
    }
  }
  return range;
}

void scale_pixels_to_range(plan::Plan& plan, ValueRange range, const PhotoRange& range_under) {
  if (!plan.preprocessing) return;
  std::vector<Preprocessing> fitting;
  for (const Scaling& scaling : usual_scalings) {
    Preprocessing settings = *plan.preprocessing;
    settings.mean = scaling.mean;
    settings.std = scaling.std;
    if (is_near(range, range_under(settings), scaling.slack)) fitting.push_back(settings);
  }
  if (fitting.size() == 1) {
    plan.preprocessing = fitting[0];
    return;
  }
  // A package holds the range in JSON, which has no infinity.
  for (float& end : range) end = std::clamp(end, any_range[0], any_range[1]);
  plan.unexplained_input_range = range;
}

void scale_pixels_to_codes(plan::Plan& plan, const TensorSpec& input,
                           const PhotoRange& range_under) {
  if (!plan.preprocessing) return;
  if (is_floating(input.type)) plan.unexplained_input_range = any_range;
  if (is_floating(input.type) || input.quantization.scales.empty()) return;
  const Quantization quantization = checked(input).quantization;
  const CodeRange codes = code_range(input.type);
  ValueRange range = empty_range;
  for (std::size_t i = 0; i < quantization.scales.size(); ++i) {
    for (const double code : {codes.lowest, codes.highest}) {
      widen(range, (code - quantization.zero_points[i]) * quantization.scales[i]);
    }
  }
  // A symmetric quantizer gives the highest code to the largest magnitude, whether or not any value
  // is negative. So its scale for 0 to 1 is the same as for -1 to 1.
  if (quantization.zero_points[0] == 0 && is_near(range, {-1, 1}, 0.05f) &&
      std::abs(range[1] - 1) < 1e-3f) {
    plan.unexplained_input_range = range;
    return;
  }
  scale_pixels_to_range(plan, range, range_under);
}

void require_known_scaling(const std::optional<ValueRange>& unexplained_range) {
  if (!unexplained_range) return;
  const ValueRange& range = *unexplained_range;
  const std::string held = range == any_range
                               ? "has no known range"
                               : text("holds values from {:.4g} to {:.4g}", range[0], range[1]);
  fail(ErrorCode::invalid_argument,
       "the build's input {}, which does not show how its model scales pixels; give the model's "
       "--mean and --std for pixels of 0 to 255, such as --mean 0 --std 255 for values of 0 to 1, "
       "or --mean 127.5 --std 127.5 for -1 to 1 (in a program, the load option `preprocessing`)",
       held);
}

}  // namespace amble::formats

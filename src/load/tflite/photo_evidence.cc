#include "load/tflite/photo_evidence.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "plan/spec_json.h"

namespace amble::load {
namespace {

using formats::ValueRange;
using Channels = std::array<float, 3>;

// A scaling that moves no pixel further from its own code than this is meant to leave it there.
constexpr float same_code_steps = 1.5f;

Channels all_channels(float value) {
  return {value, value, value};
}

Channels channels_from(const json::Json& list) {
  const std::vector<double> values = list.numbers();
  return {static_cast<float>(values.at(0)), static_cast<float>(values.at(1)),
          static_cast<float>(values.at(2))};
}

ValueRange range_of_codes(const TensorSpec& input) {
  if (input.quantization.scales.size() != 1) return formats::any_range;
  const auto value = [&](double code) {
    const double real = (code - input.quantization.zero_points[0]) * input.quantization.scales[0];
    return static_cast<float>(
        std::clamp<double>(real, formats::any_range[0], formats::any_range[1]));
  };
  const CodeRange codes = code_range(input.type);
  return {value(codes.lowest), value(codes.highest)};
}

// The scaling under which an input of bytes holds the pixels themselves, from its lowest code up.
Preprocessing pixels_as_codes(Preprocessing settings, const TensorSpec& input) {
  const Quantization& q = input.quantization;
  const double zero = q.scales.empty() ? 0 : q.zero_points[0];
  settings.mean = all_channels(static_cast<float>(zero - code_range(input.type).lowest));
  // The inverse of a rounded 1/255 is not quite 255.
  const float inverse = q.scales.empty() ? 1 : 1 / q.scales[0];
  const float halves = std::round(2 * inverse) / 2;
  settings.std = all_channels(std::abs(inverse - halves) < 1e-6f * inverse ? halves : inverse);
  return settings;
}

bool is_near_codes(const Preprocessing& settings, const TensorSpec& input) {
  if (element_size(input.type) != 1 || input.quantization.scales.size() != 1) return false;
  const ValueRange photos = formats::range_of_photos(settings);
  const ValueRange codes = range_of_codes(input);
  const float most = same_code_steps * input.quantization.scales[0];
  return settings.mean == all_channels(settings.mean[0]) &&
         std::abs(photos[0] - codes[0]) <= most && std::abs(photos[1] - codes[1]) <= most;
}

std::optional<Preprocessing> scaling_with_range(const Preprocessing& settings,
                                                const TensorSpec& input) {
  if (input.quantization.scales.empty()) return std::nullopt;
  plan::Plan plan{.preprocessing = settings};
  formats::scale_pixels_to_codes(plan, input);
  return plan.unexplained_input_range ? std::nullopt : plan.preprocessing;
}

}  // namespace

PhotoEvidence photo_evidence(const json::Json& description, const Preprocessing& settings,
                             bool exported) {
  const TensorSpec input = plan::spec_from_json(description["inputs"].items()[0]);
  const TensorSpec codes = plan::spec_from_json(description["input_codes"]);
  PhotoEvidence evidence{.range = range_of_codes(codes)};
  if (description["stretches"].boolean()) evidence.known.fit = Fit::stretch;
  if (settings.color != ColorOrder::grey && (exported || description["is_rgb"].boolean())) {
    evidence.known.color = ColorOrder::rgb;
  }
  const auto conclude = [&](Preprocessing scaling, const char* basis) {
    if (is_near_codes(scaling, input)) scaling = pixels_as_codes(scaling, input);
    evidence.known.mean = scaling.mean;
    evidence.known.std = scaling.std;
    evidence.basis = basis;
    return evidence;
  };

  const bool has_normalization = description.find("mean") != nullptr;
  if (!is_floating(input.type) && input.quantization.scales.empty()) {
    const bool is_bytes = element_size(input.type) == 1;
    return conclude(is_bytes ? pixels_as_codes(settings, input) : settings, "the input's type");
  }
  Preprocessing scaling = settings;
  if (exported) {
    scaling.std = all_channels(255);
    return conclude(scaling, "the exporter that the file names");
  }
  if (has_normalization) {
    scaling.mean = channels_from(description["mean"]);
    scaling.std = channels_from(description["std"]);
    // The runtimes that define this metadata copy pixels into a uint8 input unchanged.
    if (input.type == ElementType::uint8) scaling = pixels_as_codes(settings, input);
    return conclude(scaling, "the file's metadata");
  }
  evidence.likely = scaling_with_range(settings, codes);
  // A widely used converter calibrates with ImageNet's mean and std by default, whatever the model
  // was trained with. So that range, the only one whose channels differ, proves nothing.
  if (evidence.likely && evidence.likely->mean == all_channels(evidence.likely->mean[0])) {
    return conclude(*evidence.likely, "the range of the quantized input");
  }
  return evidence;
}

}  // namespace amble::load

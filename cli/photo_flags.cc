#include "cli/photo_flags.h"

#include <algorithm>
#include <cmath>

#include "base/placement.h"
#include "base/strings.h"

namespace amble::cli {
namespace {

constexpr std::array<std::string_view, 2> color_names = {"rgb", "bgr"};

void set_triple(std::array<float, 3>& triple, const std::vector<float>& values,
                std::string_view flag) {
  if (values.empty()) return;
  const auto finite = [](float value) { return std::isfinite(value); };
  if ((values.size() != 1 && values.size() != 3) || !std::ranges::all_of(values, finite)) {
    throw UsageError(text("{} takes one finite number, or three", flag));
  }
  for (std::size_t i = 0; i < triple.size(); ++i) triple[i] = values[i % values.size()];
}

}  // namespace

void PhotoFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--color", &color_, "The network's colour order (default rgb)", "ORDER", color_names},
       {"--mean", &mean_, "Subtracted from pixel values of 0 to 255 (default 0)", "M[,M,M]"},
       {"--std", &std_, "Then divides them (default 255)", "S[,S,S]"},
       {"--fit", &fit_, "How a photo is brought to size (default letterbox)", "FIT", fit_names}});
}

std::optional<Preprocessing> PhotoFlags::settings() const {
  if (color_.empty() && fit_.empty() && mean_.empty() && std_.empty()) return std::nullopt;
  Preprocessing settings;
  if (!color_.empty()) settings.color = parse_enum<ColorOrder>(color_, color_names, "--color");
  if (!fit_.empty()) settings.fit = parse_enum<Fit>(fit_, fit_names, "--fit");
  set_triple(settings.mean, mean_, "--mean");
  set_triple(settings.std, std_, "--std");
  if (std::ranges::count(settings.std, 0.0f) > 0) throw UsageError("--std must not be 0");
  return settings;
}

}  // namespace amble::cli

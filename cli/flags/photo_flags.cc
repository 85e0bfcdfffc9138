#include "cli/flags/photo_flags.h"

#include <algorithm>
#include <cmath>

#include "base/placement.h"
#include "base/strings.h"
#include "plan/names.h"

namespace amble::cli {
namespace {

std::optional<std::array<float, 3>> triple(const std::vector<float>& values,
                                           std::string_view flag) {
  if (values.empty()) return std::nullopt;
  const auto finite = [](float value) { return std::isfinite(value); };
  if ((values.size() != 1 && values.size() != 3) || !std::ranges::all_of(values, finite)) {
    throw UsageError(text("{} takes one finite number, or three", flag));
  }
  return std::array{values[0], values[1 % values.size()], values[2 % values.size()]};
}

}  // namespace

void PhotoFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--color", &color_, "The network's colour order (usually rgb)", "ORDER", plan::color_names},
       {"--mean", &mean_, "Subtracted from pixel values of 0 to 255 (usually 0)", "M[,M,M]"},
       {"--std", &std_, "Then divides them (usually 255)", "S[,S,S]"},
       {"--fit", &fit_, "How a photo is brought to size (usually letterbox)", "FIT", fit_names}});
}

PhotoOptions PhotoFlags::options() const {
  PhotoOptions options{.mean = triple(mean_, "--mean"), .std = triple(std_, "--std")};
  if (!color_.empty()) options.color = parse_enum<ColorOrder>(color_, plan::color_names, "--color");
  if (!fit_.empty()) options.fit = parse_enum<Fit>(fit_, fit_names, "--fit");
  if (std::ranges::count(std_, 0.0f) > 0) throw UsageError("--std must not be 0");
  return options;
}

void PhotoFlags::apply_to(CompileOptions& options) const {
  const PhotoOptions stated = this->options();
  options.fit = stated.fit;
  options.color = stated.color;
  options.mean = stated.mean.value_or(options.mean);
  options.std = stated.std;
}

}  // namespace amble::cli

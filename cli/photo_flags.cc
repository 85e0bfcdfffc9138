#include "cli/photo_flags.h"

#include <algorithm>
#include <cmath>

#include "base/placement.h"
#include "base/strings.h"
#include "package/model_files.h"
#include "package/names.h"

namespace amble::cli {
namespace {

// Grey follows from the model.
constexpr auto color_orders = std::span(color_names).first(2);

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
      {{"--color", &color_, "The network's colour order (default rgb)", "ORDER", color_orders},
       {"--mean", &mean_, "Subtracted from pixel values of 0 to 255 (default 0)", "M[,M,M]"},
       {"--std", &std_, "Then divides them (default 255)", "S[,S,S]"},
       {"--fit", &fit_, "How a photo is brought to size (default letterbox)", "FIT", fit_names}});
}

Preprocessing PhotoFlags::applied_to(Preprocessing settings) const {
  if (!color_.empty()) settings.color = parse_enum<ColorOrder>(color_, color_names, "--color");
  if (!fit_.empty()) settings.fit = parse_enum<Fit>(fit_, fit_names, "--fit");
  set_triple(settings.mean, mean_, "--mean");
  set_triple(settings.std, std_, "--std");
  if (std::ranges::count(settings.std, 0.0f) > 0) throw UsageError("--std must not be 0");
  return settings;
}

std::optional<Preprocessing> PhotoFlags::for_model(const std::filesystem::path& model) const {
  if (color_.empty() && fit_.empty() && mean_.empty() && std_.empty()) return std::nullopt;
  const std::optional<Plan> plan = plan_if_package(model);
  return applied_to(plan && plan->preprocessing ? *plan->preprocessing : Preprocessing());
}

void PhotoFlags::apply_to(CompileOptions& options) const {
  const Preprocessing settings = applied_to({});
  options.fit = settings.fit;
  options.color = settings.color;
  options.mean = settings.mean;
  if (!std_.empty()) options.std = settings.std;
}

}  // namespace amble::cli

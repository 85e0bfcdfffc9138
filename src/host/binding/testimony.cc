#include "host/binding/testimony.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

namespace amble::host {
namespace {

using Readings = std::vector<Reading>;

// docs/design/evidence.md has the measurements behind this.
constexpr double least_mean_correlation = 0.8;
// A reading whose misfit is within this factor of the best one's is not ruled out.
constexpr double rival_factor = 1.25;

// A view of a buffer, and the sampled elements under it.
struct SampledView {
  int tensor = 0;
  PossibleView view;
  std::vector<StoredValue> stored;
};

std::vector<SampledView> sampled_views(const Expectation& expectation, const Shape& shape,
                                       const std::vector<TensorSpec>& described,
                                       std::span<const Bytes> buffers) {
  std::vector<SampledView> found;
  for (int t = 0; t < std::ssize(described); ++t) {
    std::set<std::vector<std::int64_t>> tried;
    for (PossibleView& view : possible_views(described[t], shape)) {
      if (!tried.insert(expectation.addresses(view.view)).second) continue;
      std::vector<StoredValue> stored = expectation.read(view.view, buffers[t]);
      found.push_back({t, std::move(view), std::move(stored)});
    }
  }
  return found;
}

// From the best. Among readings that differ, the nearest is the one to show in a refusal.
Readings ranked_readings(const Expectation& expectation, const std::vector<SampledView>& views,
                         int form) {
  Readings readings;
  for (const SampledView& sampled : views) {
    for (const std::optional<Activation> activation : expectation.activations()) {
      readings.push_back({sampled.tensor, sampled.view, activation,
                          expectation.compare(sampled.stored, activation, form)});
    }
  }
  std::ranges::stable_sort(readings, {}, [](const Reading& reading) {
    const Agreement& a = reading.agreement;
    return std::pair(a.verdict, a.verdict == Verdict::differs ? -a.correlation : a.misfit);
  });
  return readings;
}

Readings best_and_rivals(Readings readings, const std::set<int>& taken) {
  std::erase_if(readings, [&](const Reading& reading) { return taken.contains(reading.tensor); });
  if (readings.empty()) return {};
  const Agreement best = readings[0].agreement;
  if (best.verdict == Verdict::differs) return {readings[0]};
  std::erase_if(readings, [&](const Reading& reading) {
    return reading.agreement.verdict != best.verdict ||
           reading.agreement.misfit > rival_factor * best.misfit;
  });
  return readings;
}

bool name_one_tensor(const Readings& readings) {
  return !readings.empty() &&
         std::ranges::count(readings, readings[0].tensor, &Reading::tensor) == std::ssize(readings);
}

// The surest tensors choose their buffers first, which may leave a flat one a single candidate.
std::vector<Readings> share_out(const std::vector<Readings>& ranked) {
  std::vector<Readings> chosen(ranked.size());
  std::set<int> taken;
  std::vector<std::size_t> open(ranked.size());
  std::iota(open.begin(), open.end(), 0);
  while (true) {
    for (const std::size_t w : open) chosen[w] = best_and_rivals(ranked[w], taken);
    std::erase_if(open, [&](std::size_t w) { return chosen[w].empty(); });
    if (open.empty()) return chosen;
    const auto next = std::ranges::min_element(open, {}, [&](std::size_t w) {
      const Agreement& a = chosen[w][0].agreement;
      return std::tuple(a.verdict, !name_one_tensor(chosen[w]), a.misfit);
    });
    if (name_one_tensor(chosen[*next])) taken.insert(chosen[*next][0].tensor);
    open.erase(next);
  }
}

// A flat tensor looks alike in every axis order, but a runtime uses one order for all its outputs.
void follow_shown_axes(std::vector<Readings>& chosen) {
  std::set<std::string> shown;
  for (const Readings& readings : chosen) {
    if (readings.size() == 1 && readings[0].agreement.verdict == Verdict::agrees) {
      shown.insert(readings[0].view.axes);
    }
  }
  const auto is_unlike = [&](const Reading& reading) { return !shown.contains(reading.view.axes); };
  for (Readings& readings : chosen) {
    if (name_one_tensor(readings) && !std::ranges::all_of(readings, is_unlike)) {
      std::erase_if(readings, is_unlike);
    }
  }
}

// By what factor another form must lessen the misfit, as few samples may favour one by chance.
// Another contrast means a refusal. If the usual contrast fits well too, the network may simply not
// mind the contrast, so that takes more.
double needed_gain(const PhotoForm& form, std::size_t sample_count, double usual_misfit) {
  constexpr double good_misfit = 0.1;
  const double against_chance = std::exp(10 / std::clamp<double>(sample_count, 1, 200));
  return form.contrast != 1 && usual_misfit < good_misfit ? 1.5 * against_chance : against_chance;
}

}  // namespace

double Testimony::misfit() const {
  double sum = 0;
  for (const Readings& tensor : readings) {
    if (!tensor.empty()) sum += std::log(tensor[0].agreement.misfit);
  }
  return std::exp(sum / std::max<double>(1, readings.size()));
}

std::optional<double> Testimony::correlation() const {
  double sum = 0;
  int count = 0;
  for (const Readings& tensor : readings) {
    if (tensor.empty() || tensor[0].agreement.verdict == Verdict::flat) continue;
    sum += tensor[0].agreement.correlation;
    ++count;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

bool Testimony::agrees() const {
  const auto differs = [](const Readings& tensor) {
    return !tensor.empty() && tensor[0].agreement.verdict == Verdict::differs;
  };
  return std::ranges::none_of(readings, differs) &&
         correlation().value_or(1) >= least_mean_correlation;
}

const TensorSamples* samples_of(const TensorSpec& tensor,
                                const std::vector<TensorSamples>& samples) {
  const auto found = std::ranges::find(samples, tensor.name, &TensorSamples::name);
  return found != samples.end() && found->shape == tensor.shape ? &*found : nullptr;
}

Testimony take_testimony(const std::vector<TensorSpec>& wanted,
                         const std::vector<TensorSamples>& samples,
                         const std::vector<TensorSpec>& described, std::span<const Bytes> buffers,
                         int given_form) {
  std::vector<std::vector<Readings>> by_form(photo_forms.size(),
                                             std::vector<Readings>(wanted.size()));
  std::size_t sample_count = 0;
  for (std::size_t w = 0; w < wanted.size(); ++w) {
    const TensorSamples* own = samples_of(wanted[w], samples);
    if (own == nullptr) continue;
    sample_count += own->indices.size();
    const Expectation expectation(*own, wanted[w]);
    const std::vector<SampledView> views =
        sampled_views(expectation, own->shape, described, buffers);
    for (int form = 0; form < std::ssize(photo_forms); ++form) {
      by_form[form][w] = ranked_readings(expectation, views, form);
    }
  }
  std::vector<Testimony> testimonies;
  testimonies.reserve(by_form.size());
  for (int form = 0; form < std::ssize(by_form); ++form) {
    testimonies.push_back({form, share_out(by_form[form])});
  }
  const double usual_misfit = std::min(testimonies[0].misfit(), testimonies[1].misfit());
  Testimony best = std::ranges::min(testimonies, {}, [&](const Testimony& testimony) {
    const bool is_given = testimony.form == given_form;
    return testimony.misfit() *
           (is_given ? 1 : needed_gain(photo_forms[testimony.form], sample_count, usual_misfit));
  });
  follow_shown_axes(best.readings);
  return best;
}

Clues clues_from(const Testimony& testimony, const std::vector<TensorSpec>& wanted) {
  Clues clues;
  for (std::size_t w = 0; w < wanted.size(); ++w) {
    const Readings& readings = testimony.readings[w];
    if (!name_one_tensor(readings)) continue;
    Witnessed& witnessed = clues.witnessed[wanted[w].name] = {readings[0].tensor};
    const auto is_same_view = [&](const Reading& other) {
      return other.view.axes == readings[0].view.axes;
    };
    if (std::ranges::all_of(readings, is_same_view)) witnessed.view = readings[0].view.view;
  }
  return clues;
}

}  // namespace amble::host

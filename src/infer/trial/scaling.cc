#include "infer/trial/scaling.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "infer/trial/confirmation.h"

namespace amble::infer {
namespace {

using Triple = std::array<float, 3>;

struct Scaling {
  Triple mean;  // For red, green and blue.
  Triple std;

  bool keeps_size() const { return std[0] == 1; }
};

constexpr std::array<Scaling, 5> scalings = {{
    {{0, 0, 0}, {255, 255, 255}},
    {{127.5f, 127.5f, 127.5f}, {127.5f, 127.5f, 127.5f}},
    {{123.675f, 116.28f, 103.53f}, {58.395f, 57.12f, 57.375f}},
    {{0, 0, 0}, {1, 1, 1}},
    {{123, 117, 104}, {1, 1, 1}},
}};

// The measured gains of first layers are mostly under 0.08 for pixels of 0 to 255, and are 0.4 or
// more for pixels near 1. Between these two limits, both kinds are tried.
constexpr double least_gain_for_small_pixels = 0.06;
constexpr double most_gain_for_large_pixels = 0.25;

// Drift shows nothing in a network that never learnt to ignore exposure, or whose graph removes it.
constexpr double most_trained_drift = 0.5;
constexpr double least_telling_drift = 0.02;
// In the networks that were measured, no wrong scaling drifted 1.25 times less than the right one.
constexpr double clear_drift_lead = 1.6;
// A lead this small counts only if the witness photo has it too.
constexpr double slight_drift_lead = 1.1;

constexpr float sure_pixel_conf = 0.9f;
constexpr int runs_per_picture = 3;
// While no scaling leads, even a costly model is tried on this many pictures.
constexpr int most_pictures_in_doubt = 4;
constexpr int many_photos = 12;
// One object that is seen with certainty in a picture and its darker copies is evidence of 1. The
// results on one photo often favour a wrong scaling, so it takes several objects to count.
constexpr double enough_evidence = 3;
constexpr double ample_evidence = 8;
constexpr double clear_lead = 1.25;

using Contestant = ScalingContest::Contestant;

double evidence_of_picture(int picture, TaskReader& reader, float conf) {
  const Results plain = reader.read(picture, Change::none, conf);
  if (plain.task == TaskKind::detect && plain.scores.empty()) return 0;
  return (confirmed(plain, reader.read(picture, Change::dim, conf)) +
          confirmed(plain, reader.read(picture, Change::dark, conf))) /
         2;
}

bool has_steadier_results(const Contestant& a, const Contestant& b) {
  return a.evidence >= enough_evidence && a.evidence > clear_lead * b.evidence;
}

bool has_steadier_layers(const Contestant& a, const Contestant& b) {
  return a.drift && b.drift && slight_drift_lead * a.drift->overall <= b.drift->overall &&
         slight_drift_lead * a.drift->on_witness <= b.drift->on_witness;
}

bool is_steadier(const Contestant& a, const Contestant& b) {
  return has_steadier_layers(a, b) || has_steadier_results(a, b);
}

// Null unless one is steadier than each other one, and neither kind of evidence says otherwise.
const Contestant* winner_of(const std::vector<Contestant>& all) {
  const auto found = std::ranges::find_if(all, [&](const Contestant& one) {
    return std::ranges::all_of(all, [&](const Contestant& rival) {
      return &rival == &one || (is_steadier(one, rival) && !is_steadier(rival, one));
    });
  });
  return found == all.end() ? nullptr : &*found;
}

std::string numbers(const Triple& values) {
  if (values[0] == values[1] && values[1] == values[2]) return text("{}", values[0]);
  return text("{},{},{}", values[0], values[1], values[2]);
}

std::string figure_text(double figure, const Preprocessing& settings) {
  return text("{:.2f} with mean {:.0f} and std {:.0f}", figure, settings.mean[1], settings.std[1]);
}

}  // namespace

std::vector<Preprocessing> usual_scalings(const Preprocessing& settings,
                                          const std::optional<FirstLayer>& layer) {
  std::vector<Preprocessing> candidates;
  for (Scaling scaling : scalings) {
    if (layer && (scaling.keeps_size() ? layer->gain > most_gain_for_large_pixels
                                       : layer->gain < least_gain_for_small_pixels)) {
      continue;
    }
    if (settings.color == ColorOrder::grey && scaling.mean[0] != scaling.mean[2]) continue;
    if (settings.color == ColorOrder::bgr) {
      std::ranges::reverse(scaling.mean);
      std::ranges::reverse(scaling.std);
    }
    Preprocessing& candidate = candidates.emplace_back(settings);
    candidate.mean = scaling.mean;
    candidate.std = scaling.std;
  }
  return candidates;
}

std::string scaling_flags(const Preprocessing& settings) {
  return text("--mean {} --std {}", numbers(settings.mean), numbers(settings.std));
}

ScalingContest::ScalingContest(const std::vector<Preprocessing>& candidates) {
  for (const Preprocessing& settings : candidates) contestants_.push_back({settings});
}

std::vector<Preprocessing> ScalingContest::candidates() const {
  std::vector<Preprocessing> left;
  left.reserve(contestants_.size());
  for (const Contestant& contestant : contestants_) left.push_back(contestant.settings);
  return left;
}

void ScalingContest::compare_layers(const graph::Graph& graph, const TrialPhotos& photos) {
  has_many_photos_ = std::ssize(photos.clear_photos()) >= many_photos;
  const std::vector<Drift> drifts = measure_drift(graph, photos, candidates());
  if (drifts.empty()) return;
  one_saw_nothing_ = std::ranges::any_of(drifts, &Drift::saw_nothing);
  const auto [least, most] = std::ranges::minmax(drifts, {}, &Drift::overall);
  if (least.overall > most_trained_drift || most.overall < least_telling_drift) return;
  std::vector<std::string> figures;
  figures.reserve(drifts.size());
  for (std::size_t i = 0; i < drifts.size(); ++i) {
    contestants_[i].drift = drifts[i];
    figures.push_back(figure_text(drifts[i].overall, contestants_[i].settings));
  }
  figures_.push_back("a darker photo changes the layers by " + join(figures));
  // The user's frames may be test patterns or noise, so the witness photo must agree.
  std::erase_if(contestants_, [best = least](const Contestant& one) {
    return one.drift->overall > clear_drift_lead * best.overall &&
           one.drift->on_witness >= slight_drift_lead * best.on_witness;
  });
  std::ranges::stable_sort(contestants_, {},
                           [](const Contestant& one) { return one.drift->overall; });
}

void ScalingContest::compare_results(Task task, Trial& trial) {
  if (contestants_.size() < 2 || !trial.photos().can_change()) return;
  task.top_k = 50;  // Enough for a softmax over them to be nearly the whole one.
  const float conf = task.kind == TaskKind::detect ? faint_conf : sure_pixel_conf;
  TaskReader reader(trial, std::move(task));
  const int affordable =
      trial.affordable_pictures(runs_per_picture * static_cast<int>(contestants_.size()));
  const std::vector<int>& photos = trial.photos().clear_photos();
  const int pictures =
      std::min(std::max(affordable, most_pictures_in_doubt), static_cast<int>(photos.size()));
  // Fewer photos than this decide by chance, however many objects they show.
  if (pictures < most_pictures_in_doubt && contestants_[0].drift) return;
  for (int done = 1; done <= pictures; ++done) {
    double most = 0;
    for (Contestant& contestant : contestants_) {
      trial.use(contestant.settings);
      contestant.evidence += evidence_of_picture(photos[done - 1], reader, conf);
      most = std::max(most, contestant.evidence);
    }
    if (done >= most_pictures_in_doubt && most >= ample_evidence &&
        winner_of(contestants_) != nullptr) {
      break;
    }
  }
  std::vector<std::string> figures;
  figures.reserve(contestants_.size());
  for (const Contestant& one : contestants_) {
    figures.push_back(figure_text(one.evidence, one.settings));
  }
  figures_.push_back("the results that darker photos confirm add up to " + join(figures));
}

ScalingChoice ScalingContest::decide() const {
  if (const Contestant* winner = winner_of(contestants_)) {
    return {winner->settings, text("this scaling is the steadiest ({})", join(figures_, "; "))};
  }
  const Contestant& first = contestants_[0];
  const auto beats_first = [&](const Contestant& rival) { return is_steadier(rival, first); };
  if (!first.drift && std::ranges::none_of(contestants_, beats_first)) {
    return {first.settings, "the network does not respond to photos as a trained one does"};
  }
  std::vector<std::string> flags;
  flags.reserve(contestants_.size());
  for (const Contestant& one : contestants_) flags.push_back(scaling_flags(one.settings));
  fail(ErrorCode::invalid_argument,
       "cannot tell how the model's pixels are scaled, as `{}` suit it about equally; give the one "
       "that it was trained with{}",
       join(flags, "` and `"),
       has_many_photos_ ? "" : ", or a dozen photos that show what it looks for");
}

}  // namespace amble::infer

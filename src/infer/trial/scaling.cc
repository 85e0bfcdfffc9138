#include "infer/trial/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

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

// The measured gains of first layers are up to 0.04 for pixels of 0 to 255, and 0.5 or more for
// pixels near 1. Between these two limits, both kinds are tried.
constexpr double least_gain_for_small_pixels = 0.06;
constexpr double most_gain_for_large_pixels = 0.25;

constexpr float sure_pixel_conf = 0.9f;
constexpr int runs_per_picture = 3;
// While no scaling leads, even a costly model is tried on this many pictures.
constexpr int most_pictures_in_doubt = 4;
// One object that is seen with certainty in a picture and its darker copies scores 1.
constexpr double least_evidence = 0.3;
constexpr double enough_evidence = 3;  // For a scaling that leads all others clearly.
constexpr double ample_evidence = 8;
constexpr double clear_lead = 1.25;

// What two scores for one thing add to the evidence: much if both are high, and less than nothing
// if only one is.
double agreement(double a, double b) {
  const double lower = std::min(a, b);
  return lower * lower - (a - b) * (a - b) / 2;
}

// Half of the evidence: that of the detections of `a`.
double confirmed_detections(const Results& a, const Results& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.scores.size() && a.scores[i] > usual_conf; ++i) {
    float other = 0;
    for (std::size_t k = 0; k < b.scores.size() && other == 0; ++k) {
      if (a.classes[i] == b.classes[k] && overlap(a.boxes[i], b.boxes[k]) > 0.5f) {
        other = b.scores[k];
      }
    }
    const double lower = std::min(a.scores[i], other);
    total += (lower * lower - (a.scores[i] - lower) * (a.scores[i] - lower)) / 2;
  }
  return total;
}

std::map<int, double> class_probabilities(const Results& results) {
  std::map<int, double> probabilities;
  if (results.scores.empty()) return probabilities;
  const bool logits = results.scores.front() > 1.01f || results.scores.back() < 0;
  double sum = 0;
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    const double score = results.scores[i];
    sum += probabilities[results.classes[i]] = logits ? std::exp(score - results.scores[0]) : score;
  }
  for (auto& [label, probability] : probabilities) probability /= logits ? sum : 1;
  return probabilities;
}

double confirmed_classes(const Results& a, const Results& b) {
  std::map<int, double> others = class_probabilities(b);
  double total = 0;
  for (const auto& [label, probability] : class_probabilities(a)) {
    total += agreement(probability, others[label]);
  }
  return total;
}

// The commonest class counts as the background, so that one class everywhere is no evidence.
double confirmed_pixels(const Results& a, const Results& b) {
  if (a.class_map.empty() || a.class_map.size() != b.class_map.size()) return 0;
  std::vector<int> areas(Results::no_class + 1);
  for (const std::uint16_t label : a.class_map) ++areas[label];
  const auto background = std::ranges::max_element(areas) - areas.begin();
  double total = 0;
  for (std::size_t i = 0; i < a.class_map.size(); ++i) {
    if (a.class_map[i] != b.class_map[i]) {
      total -= 0.5;
    } else if (a.class_map[i] != background) {
      total += 1;
    }
  }
  // A tenth of the picture counts as much as one object.
  return 10 * total / static_cast<double>(a.class_map.size());
}

double confirmed(const Results& a, const Results& b) {
  if (a.task == TaskKind::classify) return confirmed_classes(a, b);
  if (a.task == TaskKind::segment) return confirmed_pixels(a, b);
  return confirmed_detections(a, b) + confirmed_detections(b, a);
}

struct Contestant {
  Preprocessing settings;
  double evidence = 0;
  std::vector<Results> results;  // For each picture so far.
};

void add_picture(Contestant& contestant, int picture, TaskReader& reader, Trial& trial,
                 float conf) {
  trial.use(contestant.settings);
  const Results& plain = contestant.results.emplace_back(reader.read(picture, Change::none, conf));
  if (plain.task == TaskKind::detect && plain.scores.empty()) return;
  for (const Change change : {Change::dim, Change::dark}) {
    contestant.evidence += confirmed(plain, reader.read(picture, change, conf)) / 2;
  }
}

bool leads_clearly(const Contestant& a, const Contestant& b) {
  return a.evidence >= least_evidence && a.evidence > clear_lead * b.evidence + least_evidence / 2;
}

// Whether the choice between the two hardly matters.
bool see_the_same(const Contestant& a, const Contestant& b) {
  double shared = 0;
  double own = 0;
  for (std::size_t i = 0; i < a.results.size(); ++i) {
    shared += confirmed(a.results[i], b.results[i]);
    own += confirmed(a.results[i], a.results[i]);
  }
  // Two thirds of a mask's pixels must be the same. Elsewhere, faint results may come and go.
  const bool masks = a.results[0].task == TaskKind::segment;
  return shared >= (masks ? own : std::min(a.evidence, b.evidence)) / 2;
}

std::vector<Contestant> hold_contest(const std::vector<Preprocessing>& candidates, Task task,
                                     Trial& trial) {
  task.top_k = 50;  // Enough for a softmax over them to be nearly the whole one.
  const bool detects = task.kind == TaskKind::detect;
  const float conf = detects ? faint_conf : sure_pixel_conf;
  TaskReader reader(trial, std::move(task));
  std::vector<Contestant> contestants;
  contestants.reserve(candidates.size());
  for (const Preprocessing& settings : candidates) contestants.push_back({settings});
  const int affordable =
      trial.affordable_pictures(runs_per_picture * static_cast<int>(candidates.size()));
  const int pictures =
      std::min(std::max(affordable, most_pictures_in_doubt), trial.photos().count());
  for (int done = 1; done <= pictures; ++done) {
    for (Contestant& contestant : contestants) {
      add_picture(contestant, done - 1, reader, trial, conf);
    }
    const Contestant& best = *std::ranges::max_element(contestants, {}, &Contestant::evidence);
    const bool decided = std::ranges::all_of(contestants, [&](const Contestant& other) {
      return &other == &best || leads_clearly(best, other);
    });
    // A mask or a class says less about one picture than boxes do.
    if (!detects && done < most_pictures_in_doubt) continue;
    if (decided && (done >= affordable || (done >= 2 && best.evidence >= enough_evidence))) break;
    if (done >= most_pictures_in_doubt && best.evidence >= ample_evidence) break;
  }
  return contestants;
}

std::string numbers(const Triple& values) {
  if (values[0] == values[1] && values[1] == values[2]) return text("{}", values[0]);
  return text("{},{},{}", values[0], values[1], values[2]);
}

std::string scores_text(const std::vector<Contestant>& contestants) {
  std::vector<std::string> scores;
  scores.reserve(contestants.size());
  for (const Contestant& contestant : contestants) {
    const Preprocessing& settings = contestant.settings;
    scores.push_back(text("{:.1f} with mean {:.0f} and std {:.0f}", contestant.evidence,
                          settings.mean[1], settings.std[1]));
  }
  return join(scores);
}

void refuse_level_rivals(const Contestant& chosen, const std::vector<Contestant>& all) {
  std::vector<std::string> flags = {scaling_flags(chosen.settings)};
  bool differ = false;
  for (const Contestant& rival : all) {
    if (&rival == &chosen || rival.evidence < least_evidence || leads_clearly(chosen, rival)) {
      continue;
    }
    flags.push_back(scaling_flags(rival.settings));
    differ = differ || !see_the_same(chosen, rival);
  }
  if (!differ) return;
  fail(
      ErrorCode::bad_task,
      "cannot tell how the model's pixels are scaled: on these photos, `{}` give different results "
      "that are about equally steady; give the one that the model was trained with, or more photos",
      join(flags, "` and `"));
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

ScalingChoice choose_scaling(const std::vector<Preprocessing>& candidates, const Task& task,
                             Trial& trial) {
  const std::vector<Contestant> all = hold_contest(candidates, task, trial);
  const Contestant& best = *std::ranges::max_element(all, {}, &Contestant::evidence);
  const Contestant& first = all[0];
  if (best.evidence < least_evidence) {
    return {first.settings, "the photos show too little to compare scalings"};
  }
  const bool keeps_first = !leads_clearly(best, first);
  // A detector's boxes hardly depend on a choice among level scalings, but a mask's outline does.
  if (!keeps_first || task.kind == TaskKind::segment) {
    refuse_level_rivals(keeps_first ? first : best, all);
  }
  if (keeps_first) {
    return {first.settings,
            text("no other scaling gives clearly steadier results ({})", scores_text(all))};
  }
  return {best.settings, text("this scaling gives the steadiest results ({})", scores_text(all))};
}

}  // namespace amble::infer

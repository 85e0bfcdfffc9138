#include "infer/trial/bars.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>

#include "infer/network.h"
#include "infer/trial/trial.h"

namespace amble::infer {
namespace {

constexpr int most_barred_photos = 7;
constexpr int runs_per_barred_picture = 3;
constexpr int barred_pictures_at_any_cost = 3;
constexpr std::size_t objects_per_barred_picture = 5;
constexpr float clear_object_conf = 0.5f;
// Two boxes are taken for one object if they share this much of their columns.
constexpr float least_shared_width = 0.7f;
// A box is misplaced if it is off by this share of the way that its object has moved.
// docs/design/evidence.md has the measurements behind it.
constexpr float most_slip = 0.125f;
// The trial ends when one kind of box outnumbers the other by so many.
constexpr int conclusive_misplaced = 6;
constexpr int conclusive_placed = 4;
// If the photos run out first, this lead is enough. It takes two objects.
constexpr int enough_misplaced = 4;

float shared_width(const Box& a, const Box& b) {
  return (std::min(a.x1, b.x1) - std::max(a.x0, b.x0)) /
         (std::max(a.x1, b.x1) - std::min(a.x0, b.x0));
}

// How far the nearest box of an object lies above or below where `shift` should have taken it. No
// value if the object is not found again.
std::optional<float> slip_of(const Box& box, int object_class, float shift, const Results& after) {
  std::optional<float> least;
  for (std::size_t i = 0; i < after.boxes.size(); ++i) {
    const Box& other = after.boxes[i];
    if (after.classes[i] != object_class || !(shared_width(box, other) >= least_shared_width)) {
      continue;
    }
    const float slip = std::abs((other.y0 + other.y1 - box.y0 - box.y1) / 2 - shift);
    least = std::min(slip, least.value_or(slip));
  }
  return least;
}

// The boxes of one picture that are misplaced, less those that are not.
int misplaced_lead(TaskReader& reader, int picture, float bar) {
  const Results before = reader.read(picture, Change::between_bars, clear_object_conf);
  if (before.scores.empty()) return 0;
  int lead = 0;
  for (const auto& [change, shift] :
       {std::pair{Change::above_bars, -bar}, {Change::below_bars, bar}}) {
    const Results after = reader.read(picture, change, usual_conf);
    for (std::size_t i = 0; i < std::min(before.boxes.size(), objects_per_barred_picture); ++i) {
      const std::optional<float> slip = slip_of(before.boxes[i], before.classes[i], shift, after);
      if (slip) lead += *slip > most_slip * bar ? 1 : -1;
    }
  }
  return lead;
}

}  // namespace

bool is_misled_by_bars(const graph::Graph& graph, const Task& task, const Samples& photos,
                       Preprocessing settings) {
  if (task.kind != TaskKind::detect || graph.inputs.size() > 1) return false;
  settings.fit = Fit::stretch;
  const TrialPhotos pictures =
      TrialPhotos(photos, settings, most_barred_photos).after_witness(most_barred_photos);
  Trial trial(without_ruinous_rounding(graph), pictures, settings);
  TaskReader reader(trial, task);
  const int affordable = trial.affordable_pictures(runs_per_barred_picture);
  const int count = std::min(std::max(affordable, barred_pictures_at_any_cost), pictures.count());
  int lead = 0;
  for (int picture = 0; picture < count; ++picture) {
    lead += misplaced_lead(reader, picture, static_cast<float>(bar_height(settings.size)));
    if (lead >= conclusive_misplaced || lead <= -conclusive_placed) break;
  }
  return lead >= enough_misplaced;
}

}  // namespace amble::infer

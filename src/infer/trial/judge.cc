#include "infer/trial/judge.h"

#include <algorithm>

#include "base/error.h"
#include "infer/trial/objections.h"
#include "infer/trial/proposals.h"

namespace amble::infer {
namespace {

// Boxes that follow this well need not be compared with other readings.
constexpr double sure_overlap = 0.85;
constexpr double clear_gain_in_overlap = 0.1;
// A lead this small may be chance, so the reading that came first stays.
constexpr double least_lead = 0.02;

struct Variant {
  Task task;
  Following following;
};

// Of `task` and its other formats and units of boxes, the one whose boxes follow best.
Variant best_box_reading(const Task& task, Trial& trial) {
  Variant best{task, following_of(task, trial)};
  if (best.following.objects == 0 || best.following.overlap >= sure_overlap) return best;
  for (const BoxUnits units : {BoxUnits::pixels, BoxUnits::fraction}) {
    for (const BoxFormat format :
         {BoxFormat::xyxy, BoxFormat::cxcywh, BoxFormat::xywh, BoxFormat::yxyx}) {
      Task other = task;
      other.box_units = units;
      other.box_format = format;
      if (other == task) continue;
      const Following following = following_of(other, trial);
      if (following.overlap > best.following.overlap + least_lead) best = {other, following};
    }
  }
  return best;
}

}  // namespace

std::string Judge::objection(const Task& task) {
  const Objection objection = objection_to(task, trial_);
  if (!objection.empty()) {
    const bool counts = trained_ || !objection.usual_when_untrained || best_variant(task);
    return counts ? objection.words : "";
  }
  const Following own = following_of(task, trial_);
  if (own.objects < 2 || own.overlap >= sure_overlap) return {};
  const Following best = best_box_reading(task, trial_).following;
  const bool beaten = best.convincing() && best.overlap > own.overlap + clear_gain_in_overlap &&
                      (trained_ || best.overlap >= sure_overlap);
  const bool astray = trained_ && own.sure && own.objects >= 3 && 5 * own.followed < own.objects;
  if (!beaten && !astray) return {};
  return text(
      "when a photo is mirrored and shrunk, its boxes do not follow their objects (the "
      "mean IoU is {:.2f})",
      own.overlap);
}

std::optional<Task> Judge::with_credible_keypoints(const Task& task) {
  if (task.keypoints.empty()) {
    return objection_to(task, trial_).empty() ? std::optional(task) : std::nullopt;
  }
  const BoxUnits other_units =
      task.box_units == BoxUnits::pixels ? BoxUnits::fraction : BoxUnits::pixels;
  for (const std::optional<BoxUnits> units :
       {std::optional<BoxUnits>(), std::optional(other_units)}) {
    Task other = task;
    other.keypoint_units = units;
    if (task.box_format == BoxFormat::yxyx) other.keypoint_format = KeypointFormat::yx;
    if (objection_to(other, trial_).empty()) return other;
  }
  return std::nullopt;
}

std::optional<Task> Judge::best_variant(const Task& start) {
  Task task = start;
  if (reads_logits(task, trial_)) task.activation = ScoreActivation::sigmoid;
  if (task.kind != TaskKind::detect) {
    return objection_to(task, trial_).empty() ? std::optional(task) : std::nullopt;
  }
  Variant best = best_box_reading(task, trial_);
  // Only a head that gives each object once can do without NMS.
  best.task.nms =
      best.task.nms || (best.task.classes.empty() && repeats_objects(best.task, trial_));
  return best.following.convincing() ? with_credible_keypoints(best.task) : std::nullopt;
}

std::optional<Task> Judge::find_task(const std::vector<Task>& starts) {
  for (const Task& start : starts) {
    if (std::optional<Task> task = best_variant(start)) return task;
  }
  // Which columns hold whole numbers shows best on a picture with many objects, so a proposal from
  // one picture must also pass on the others.
  std::vector<Task> tried;
  for (int picture = 0; picture < std::min(trial_.affordable_pictures(2), 8); ++picture) {
    for (const Task& proposal : propose_from_values(*trial_.outputs(picture), trial_.batch())) {
      if (std::ranges::count(tried, proposal) > 0) continue;
      tried.push_back(proposal);
      if (std::optional<Task> task = best_variant(proposal)) return task;
    }
  }
  return std::nullopt;
}

}  // namespace amble::infer

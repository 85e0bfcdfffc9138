#pragma once

#include <algorithm>
#include <string>

#include "amble/task.h"
#include "infer/trial/trial.h"

// Asks whether a task reads a model's outputs credibly.
namespace amble::infer {

struct Objection {
  std::string words;  ///< Such as "8 of its 10 best boxes are about one pixel wide".
  /// Random weights put boxes and keypoints anywhere, however rightly they are read.
  bool usual_when_untrained = false;

  bool empty() const { return words.empty(); }
};

/// What the outputs show against `task`. Empty if nothing does, as for photos that hold none of the
/// model's objects.
Objection objection_to(const Task& task, Trial& trial);

/// Whether the task takes for probabilities what are not, by the outputs for the first picture.
bool reads_logits(const Task& task, Trial& trial);

/// Whether most of the best detections come with a near copy of almost the same score.
bool repeats_objects(const Task& task, Trial& trial);

/// How well a detector's boxes follow their objects when the picture is mirrored and shrunk. Only
/// the right reading of the four numbers does.
struct Following {
  int objects = 0;     ///< The best few detections, of classes that the moved picture shows too.
  int followed = 0;    ///< Those that have a box where they should be.
  double overlap = 0;  ///< The mean IoU between where they should be and the nearest box.
  /// The same for the boxes of the picture that was not moved. It is high for boxes that are huge
  /// or everywhere, which only seem to follow.
  double chance = 0;
  /// Whether the model is sure of these objects in both pictures. Faint ones are often not there,
  /// and then follow nothing.
  bool sure = false;

  /// Whether there is enough evidence that the boxes are read rightly.
  bool convincing() const { return objects >= 2 && overlap >= std::max(0.6, chance + 0.15); }
};

Following following_of(const Task& task, Trial& trial);

}  // namespace amble::infer

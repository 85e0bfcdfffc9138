#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/task.h"
#include "infer/trial/trial.h"

namespace amble::infer {

/// Weighs tasks against each other on the photos of a trial, under its current preprocessing.
class Judge {
 public:
  /// An untrained model's boxes follow nothing, so that is held against a `trained` one only.
  Judge(Trial& trial, bool trained) : trial_(trial), trained_(trained) {}

  /// The evidence against `task`, in words. Empty if there is none.
  std::string objection(const Task& task);

  /// A task that the photos speak for, and not only fail to speak against. It reads the columns of
  /// one of `starts`, perhaps in another format, or else columns that the outputs' values suggest.
  std::optional<Task> find_task(const std::vector<Task>& starts);

 private:
  std::optional<Task> best_variant(const Task& start);
  std::optional<Task> with_credible_keypoints(const Task& task);

  Trial& trial_;
  bool trained_;
};

}  // namespace amble::infer

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/task.h"
#include "infer/first_layer.h"
#include "infer/trial/drift.h"
#include "infer/trial/trial.h"

// Chooses how pixels are scaled, where nothing states it.
namespace amble::infer {

/// `settings` with each of the usual scalings that the first layer allows, likeliest first.
std::vector<Preprocessing> usual_scalings(const Preprocessing& settings,
                                          const std::optional<FirstLayer>& layer);

/// The flags that state a scaling, as "--mean 127.5 --std 127.5".
std::string scaling_flags(const Preprocessing& settings);

struct ScalingChoice {
  Preprocessing settings;
  std::string reason;  ///< In words, for a note.
};

/// Under the right scaling, a trained network is steady: its layers and its results change little
/// when a photo is darkened. The layers show that on any photo, and the results on several photos
/// with objects.
class ScalingContest {
 public:
  struct Contestant {
    Preprocessing settings;
    std::optional<Drift> drift;  ///< Absent if the layers show nothing.
    double evidence = 0;         ///< The results that darker photos confirm.
  };

  explicit ScalingContest(const std::vector<Preprocessing>& candidates);

  /// Drops the candidates under which the layers are clearly less steady.
  void compare_layers(const graph::Graph& graph, const TrialPhotos& photos);

  /// Whether the network saw nothing under some candidate, as if its pixels were far too small.
  bool one_saw_nothing() const { return one_saw_nothing_; }

  /// Weighs the candidates that are left. This changes the trial's settings.
  void compare_results(Task task, Trial& trial);

  /// Those that are left, likeliest first.
  std::vector<Preprocessing> candidates() const;

  /// Throws, with the flags to choose from, unless one is the steadiest. A network that is steady
  /// under none keeps the first.
  ScalingChoice decide() const;

 private:
  std::vector<Contestant> contestants_;
  std::vector<std::string> figures_;  // What was measured, in words.
  bool one_saw_nothing_ = false;
  bool has_many_photos_ = false;  // Then a refusal does not ask for more.
};

}  // namespace amble::infer

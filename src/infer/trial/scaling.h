#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/task.h"
#include "infer/first_layer.h"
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

/// Under the right scaling, a model is sure of what it sees, and sees the same in a darker copy of
/// the photo. Keeps the first candidate unless another is clearly better at that. Throws, with the
/// flags to choose from, if the best ones are level but give different results.
ScalingChoice choose_scaling(const std::vector<Preprocessing>& candidates, const Task& task,
                             Trial& trial);

}  // namespace amble::infer

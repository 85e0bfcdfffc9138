#pragma once

#include <vector>

#include "amble/preprocessor.h"
#include "graph/graph.h"
#include "infer/trial/photos.h"

// Training teaches a network to ignore exposure, which scales a photo's pixels towards black. Under
// a wrong mean or std, black has another value than it had in training, so a darker photo disturbs
// the layers far more. This needs no task, and no objects in the photos.
namespace amble::infer {

/// How much the outputs of a network's inner layers change when a picture is darkened, as a share
/// of how much they vary across the picture. A network that has learnt nothing has 0.5 or more.
struct Drift {
  double on_witness = 0;  ///< On the witness photo, and so the same whatever photos the user gives.
  double overall = 0;     ///< On that and a few of the user's photos.

  /// Whether the layers passed on nothing of the witness photo, which counts as a drift of 1.
  bool saw_nothing() const { return on_witness == 1; }
};

/// The drift under each of `scalings`. Empty if the graph has no layers that could show it, or if
/// it needs an input that the photos lack.
std::vector<Drift> measure_drift(const graph::Graph& graph, const TrialPhotos& photos,
                                 const std::vector<Preprocessing>& scalings);

}  // namespace amble::infer

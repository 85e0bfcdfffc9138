#pragma once

#include <map>
#include <vector>

#include "amble/witness.h"
#include "host/binding/activations.h"
#include "runtime/assemble.h"
#include "runtime/device_tensors.h"
#include "runtime/instance.h"

namespace amble::runtime {

struct LoadedStage {
  std::vector<Instance> programs;
  StageTensors tensors;
};

/// A plan's device stages, loaded and bound.
struct DeviceStages {
  std::map<std::size_t, LoadedStage> by_place;
  bool takes_pixels = false;             ///< The first input does not hold the model's real values.
  host::AppliedActivations activations;  ///< As far as the witness has shown them.
};

/// Updates `parts.plan` with the device's descriptions of its tensors, and with the preprocessing
/// that it wants. The plan's witness is run if the device describes its own tensors, or if there is
/// a `report` to fill.
DeviceStages load_device_stages(ModelParts& parts, const RunOptions& options,
                                WitnessReport* report = nullptr);

}  // namespace amble::runtime

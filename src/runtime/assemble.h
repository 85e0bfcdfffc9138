#pragma once

#include <functional>
#include <memory>

#include "amble/model.h"
#include "package/plan.h"

namespace amble {

struct ModelParts {
  Plan plan;
  std::shared_ptr<Device> device;  ///< May be null if the plan has no device stage.
  /// Loads the plan's graph stages, as programs of format "onnx". May be null if none runs.
  std::shared_ptr<Device> host;
  /// Gets the plan with its tensors as the device describes them. The stages that lead to the
  /// decoder's tensors run, and no others. Without it, the stages that lead to the plan's outputs
  /// run, and outcomes hold no results.
  std::function<Decoder(const Plan&)> make_decoder;
};

AMBLE_INTERNAL Model assemble_model(ModelParts parts, const RunOptions& options = {});

/// What a device is given for a stage. It borrows from `plan`.
AMBLE_INTERNAL Program program_of(const Plan& plan, const Stage& stage);

}  // namespace amble

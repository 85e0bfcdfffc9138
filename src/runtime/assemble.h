#pragma once

#include <functional>
#include <memory>
#include <span>

#include "amble/model.h"
#include "plan/plan.h"

namespace amble::runtime {

struct ModelParts {
  plan::Plan plan;
  std::shared_ptr<Device> device;  ///< May be null if the plan has no device stage.
  /// Loads the plan's graph stages, as programs of format "onnx". May be null if none runs.
  std::shared_ptr<Device> host;
  /// Gets the plan with its tensors as the device describes them. The stages that lead to the
  /// decoder's tensors run, and no others. Without it, the stages that lead to the plan's outputs
  /// run, and outcomes hold no results.
  std::function<Decoder(const plan::Plan&)> make_decoder;
  /// If set, these parts are provisional. The first submit calls it with its images, on the calling
  /// thread, and the model runs the parts that it returns from then on. If it throws, that submit
  /// throws and the next one tries again. A first submit without images keeps these parts.
  std::function<ModelParts(std::span<const Image> first_frames)> settle;
};

AMBLE_INTERNAL Model assemble_model(ModelParts parts, const RunOptions& options = {});

/// What a device is given for a stage. It borrows from `plan`.
AMBLE_INTERNAL Program program_of(const plan::Plan& plan, const plan::Stage& stage);

}  // namespace amble::runtime

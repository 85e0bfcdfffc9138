#pragma once

#include <set>
#include <string>
#include <vector>

#include "amble/device.h"
#include "plan/plan.h"

namespace amble::runtime {

/// A stage's tensors in the order in which its program takes them, under the plan's names.
struct StageTensors {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;  ///< An output that the plan lacks has a made-up name.
};

/// Gives a plan's tensors the types, scales and layouts in which a device stores them.
class DeviceTensors {
 public:
  DeviceTensors(plan::Plan& plan, std::string device);

  /// Binds what a program says of its tensors to those of its stage, and updates the plan. Throws
  /// if they do not fit, or if an earlier stage stores one of them in another way.
  StageTensors adopt(plan::Stage& stage, const LoadedProgram& program);

  /// True if the device normalises the photo itself, so that its input holds plain pixels.
  bool takes_pixels() const { return takes_pixels_; }

 private:
  std::vector<TensorSpec> adopt(const std::vector<std::string>& names,
                                std::vector<TensorSpec> described, Direction direction);
  void drop_unnamed_hints(plan::Stage& stage, const std::vector<TensorSpec>& outputs);
  TensorSpec in_place_of(const TensorSpec& planned, TensorSpec view);
  bool is_photo_for_one_stage(const std::string& name) const;

  plan::Plan& plan_;
  std::string device_;
  std::set<std::string> adopted_;
  int unused_outputs_ = 0;
  bool takes_pixels_ = false;
};

}  // namespace amble::runtime

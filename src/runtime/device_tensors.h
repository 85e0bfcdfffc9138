#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "amble/device.h"
#include "host/binding/match.h"
#include "plan/plan.h"

namespace amble::runtime {

/// A stage's tensors in the order in which its program takes them, under the plan's names.
struct StageTensors {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;  ///< An output that the plan lacks has a made-up name.
};

/// Whether a plan's tensor stands for real values, and not for plain integers.
bool holds_real_values(const TensorSpec& planned);

/// Gives a plan's tensors the types, scales and layouts in which a device stores them.
class DeviceTensors {
 public:
  DeviceTensors(plan::Plan& plan, std::string device);

  /// Binds what a program says of its tensors to those of its stage, and updates the plan. Throws
  /// if they do not fit, or if an earlier stage stores one of them in another way.
  StageTensors adopt(const plan::Stage& stage, const LoadedProgram& program);

  /// The two halves of adopt, between which a witness can be run.
  std::vector<TensorSpec> adopt_inputs(const plan::Stage& stage, const LoadedProgram& program);
  std::vector<TensorSpec> adopt_outputs(const plan::Stage& stage, const LoadedProgram& program,
                                        const host::Clues& clues = {});

  /// Takes the gate hints that the program lacks out of the stage. Call this before adopting.
  void drop_unnamed_hints(plan::Stage& stage, const std::vector<TensorSpec>& outputs);

  /// Calls `action`, and names the device and the stage in an Error that it throws.
  void naming_stage(const plan::Stage& stage, const std::function<void()>& action) const;

  bool is_photo_for_one_stage(const std::string& name) const;

  /// True if the device normalises the photo itself, so that its input holds plain pixels.
  bool takes_pixels() const { return takes_pixels_; }

 private:
  std::vector<TensorSpec> adopt(const std::vector<std::string>& names,
                                std::vector<TensorSpec> described, Direction direction,
                                const host::Clues& clues);
  void replace(const TensorSpec& planned, const TensorSpec& stored);
  TensorSpec in_place_of(const TensorSpec& planned, TensorSpec view);

  plan::Plan& plan_;
  std::string device_;
  std::set<std::string> adopted_;
  int unused_outputs_ = 0;
  bool takes_pixels_ = false;
};

}  // namespace amble::runtime

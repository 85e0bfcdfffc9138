#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "amble/witness.h"
#include "host/binding/testimony.h"
#include "plan/witness.h"
#include "runtime/assemble.h"
#include "runtime/device_tensors.h"
#include "runtime/program_call.h"

namespace amble::runtime {

/// Takes the witness photo through a plan's stages, in order, and binds each device stage by what
/// comes out of it.
class WitnessRun {
 public:
  /// It borrows `parts`, `tensors` and `report`, and writes to all three.
  WitnessRun(plan::Witness witness, ModelParts& parts, DeviceTensors& tensors,
             WitnessReport& report, std::chrono::milliseconds timeout);

  /// Whether this stage, or a later one, has an output with samples.
  bool reaches(std::size_t stage) const { return stage < end_; }

  void pass_host_stage(const plan::Stage& stage);

  /// As DeviceTensors::adopt. It also sets the plan's preprocessing to what the device takes, and
  /// the stage's gates to those that the device has.
  /// Throws, after noting that in the report, if no reading of the buffers agrees with the witness.
  StageTensors pass_device_stage(plan::Stage& stage, const std::shared_ptr<LoadedProgram>& program);

  const host::AppliedActivations& activations() const { return activations_; }

  /// True if the device wants another input than the model's real values.
  bool changed_input() const { return changed_input_; }

 private:
  // One call of the device, and what it showed.
  struct Attempt {
    Preprocessing settings;
    std::vector<std::vector<std::byte>> outputs;
    host::Testimony testimony;
    bool passed = false;
  };

  Attempt best_attempt(const plan::Stage& stage, const std::shared_ptr<LoadedProgram>& program,
                       const std::vector<TensorSpec>& inputs, bool takes_photo);
  std::vector<std::vector<std::byte>> call_device(const ProgramCall& call,
                                                  const plan::Stage& stage);
  void take_input(const Attempt& attempt);
  void take_outputs(const plan::Stage& stage, const Attempt& attempt, const LoadedProgram& program,
                    const std::vector<TensorSpec>& bound);
  std::string refusal_for(const plan::Stage& stage, const Attempt& attempt) const;
  [[noreturn]] void refuse(std::string refusal);

  plan::Witness witness_;
  ModelParts& parts_;
  DeviceTensors& tensors_;
  WitnessReport& report_;
  std::chrono::milliseconds timeout_;
  std::size_t end_ = 0;
  HeldTensors held_;
  int form_ = 0;  // Of the photo, as the stages so far have seen it.
  host::AppliedActivations activations_;
  bool changed_input_ = false;
};

}  // namespace amble::runtime

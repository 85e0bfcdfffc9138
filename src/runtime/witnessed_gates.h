#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/binding/activations.h"
#include "plan/plan.h"

namespace amble::runtime {

/// Settles, by what a device gave for the witness photo, which of its outputs the decoder may scan
/// in place of the scores. A gate only saves time, so one that is in doubt is left out, and never
/// makes the device fail.
class WitnessedGates {
 public:
  /// Takes the gates that Amble added out of the stage, so that the other outputs are bound first.
  WitnessedGates(plan::Plan& plan, plan::Stage& stage);

  struct Call {
    std::vector<TensorSpec> described;  ///< The outputs, as the device names them.
    std::span<const std::vector<std::byte>> buffers;
    host::AppliedActivations activations;
    std::map<std::string, std::string> axes;  ///< The PossibleView::axes of each bound tensor.
  };

  /// Looks among the outputs that are left over. An added gate is taken back if the device has it
  /// under its name and the photo does not contradict it. Any other output becomes a gate only if
  /// the photo establishes that. `bound` has the outputs under the plan's names, and is updated.
  void find(const Call& call, std::vector<TensorSpec>& bound);

 private:
  void find_for(const std::string& scores, const Call& call, std::vector<TensorSpec>& bound);
  std::optional<host::GateHint> added_hint(const std::string& scores, const std::string& output,
                                           const Call& call) const;
  void adopt(const host::GateHint& hint, const TensorSpec& view);

  plan::Plan& plan_;
  plan::Stage& stage_;
  std::vector<host::GateHint> added_;
};

}  // namespace amble::runtime

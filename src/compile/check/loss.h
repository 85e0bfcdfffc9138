#pragma once

#include <map>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "compile/check/lost_results.h"
#include "compile/check/output_noise.h"

// One figure for how far a quantized model's results are from the float model's: 0 if they are the
// same, and 1 if they have nothing in common. docs/reference/quantization.md defines it for each
// task.
namespace amble::compiler {

/// What a model gives for one input: its results for each of options_to_compare().
using Findings = std::vector<Results>;

/// The first gives the results that a user sees. A detector has a second, which gives its rows
/// before NMS: those change smoothly with the rounding, where NMS changes by leaps.
std::vector<DecodeOptions> options_to_compare(TaskKind task);

/// How much of a detector's findings count towards its loss. A sure row is worth nearly 1.
double evidence(const Findings& findings);

class LossMeter {
 public:
  /// `any_order` is for raw outputs, as in OutputNoise.
  explicit LossMeter(bool any_order) : any_order_(any_order) {}

  void add(const Findings& exact, const Findings& rounded);

  double loss() const;

  /// What was lost, in counts where the task has any.
  std::string describe() const;

 private:
  void add_rows(const Results& own, const Results& other);
  void add_masks(const Results& exact, const Results& rounded);
  void add_classes(const Results& exact, const Results& rounded);
  void add_regions(const Results& exact, const Results& rounded);
  double region_loss(const Tally& region) const;

  bool any_order_;
  TaskKind task_ = TaskKind::raw;
  LostResults results_;
  Tally scores_;
  Tally masks_;
  std::map<int, Tally> regions_;  // By class: the pixels that one model has, of those of either.
  double pixels_ = 0;
  OutputNoise noise_;
};

}  // namespace amble::compiler

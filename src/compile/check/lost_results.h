#pragma once

#include <string>

#include "amble/results.h"

namespace amble::compiler {

/// How many of the things compared differ.
struct Tally {
  double differing = 0;
  double total = 0;

  double share() const { return total > 0 ? differing / total : 0; }
};

/// The threshold at which to decode for LostResults.
inline constexpr float loss_conf = 0.15f;

/// Counts what a user would miss in a quantized model: sure detections of the float model that it
/// lacks and sure ones of its own that are new, or best classes that left its first three.
struct LostResults {
  int expected = 0;  ///< The float model's.
  int lost = 0;
  int found = 0;  ///< The quantized model's sure detections.
  int added = 0;  ///< Those of them that the float model lacks.

  void add(const Results& exact, const Results& rounded);

  Tally tally() const { return {static_cast<double>(lost + added), 0.0 + expected + found}; }

  /// As "2 of 41 sure detections are lost, and 1 is new". Empty if there was nothing to count.
  std::string describe(TaskKind task) const;
};

/// The detection of `others` that has the class of detection `index` and overlaps it most, if by
/// more than half. Otherwise -1.
int same_object(const Results& results, std::size_t index, const Results& others);

/// Whether the pixel of the frame is set in the mask.
bool mask_holds(const Results& results, const Mask& mask, int x, int y);

}  // namespace amble::compiler

#pragma once

#include <optional>
#include <vector>

#include "amble/tensor.h"
#include "infer/head/checked_head.h"

namespace amble::infer {

/// The output that holds the prototypes of masks.
struct PrototypeOutput {
  int output = 0;
  bool channels_last = false;
};

struct MatchedOutputs {
  std::vector<std::vector<GridPart>> parts;  ///< By kind of output, then by grid.
  std::optional<PrototypeOutput> prototypes;
};

/// Finds the output that holds each kind of columns on each grid, by shape, and by name where the
/// head gives names. Outputs that fit nothing are left out. Throws a bad_task Error unless there is
/// exactly one way.
MatchedOutputs match_outputs(const Head& stated, const CheckedHead& head,
                             const std::vector<TensorSpec>& outputs);

}  // namespace amble::infer

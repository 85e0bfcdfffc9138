#pragma once

#include <optional>
#include <vector>

#include "amble/tensor.h"

namespace amble {

/// A buffer as a dense array with the tensor inside it. Axes go from the outermost in memory.
struct PaddedForm {
  Shape shape;  ///< Padding included.
  Shape unpadded_shape;
  std::vector<Padding> padding;
  std::vector<int> axes;  ///< The logical axis that each one is.
};

/// Nothing if the layout has blocks, tiles or byte planes, or strides that do not nest.
AMBLE_API std::optional<PaddedForm> padded_form(const TensorSpec& spec);

}  // namespace amble

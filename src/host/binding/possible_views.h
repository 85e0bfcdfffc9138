#pragma once

#include <string>
#include <vector>

#include "amble/tensor.h"

namespace amble::host {

/// One way in which a runtime's tensor may hold a graph's.
struct PossibleView {
  TensorSpec view;   ///< The same bytes under the logical shape.
  std::string axes;  ///< In words, such as "channels last". Equal words mean an equal order.
};

/// Every view that the two shapes allow, from the likeliest: the orders of physical_shape.h, any
/// other permutation of the axes, and reshapes. Shapes alone cannot choose among so many, so this
/// is for callers that have values to test them by. Two of the views may be the same.
std::vector<PossibleView> possible_views(const TensorSpec& reported, const Shape& logical);

}  // namespace amble::host

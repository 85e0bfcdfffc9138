#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/tensor.h"

namespace amble {

/// One example of a model's input.
struct Sample {
  Image image;  ///< The photo for the first input, unless its format is unstated.
  /// Real values for the other inputs, by name or else in order. Any numeric type will do, and
  /// a longer first axis stacks several examples.
  std::vector<Tensor> tensors;
  std::shared_ptr<const void> owner;  ///< Keeps the image's pixels alive.
};

/// Examples that are fetched one at a time, so that their number does not bear on memory. Each may
/// be fetched several times.
struct Samples {
  int count = 0;
  std::function<Sample(int index)> get;
  /// Called after each sample with the number done. Returning false ends the work with a
  /// `cancelled` Error.
  std::function<bool(int done)> progress;
};

}  // namespace amble

#pragma once

#include <limits>
#include <string>

namespace amble::host {

/// Says that a device's output `maxima`, such as [N,1,H,W], is at each pixel at least as high as
/// every channel of its output `tensor` [N,C,H,W]. A gate can then read one value a pixel in place
/// of C. Each of the two may have its own type and scale.
struct GateHint {
  enum class Kind {
    maximum,
    sum,  ///< Of values that are never negative.
  };

  std::string maxima;
  std::string tensor;
  Kind kind = Kind::maximum;
  bool of_sigmoids = false;  ///< The device takes the sigmoid of each channel first.
  int axis = 1;              ///< Of the channels.
  /// The result is clipped to this, and so says nothing where it is this high.
  float limit = std::numeric_limits<float>::infinity();
  /// How much the graph's own rounding, between the two outputs, may take off the result.
  float slack = 0;
  /// Amble added `maxima` for the gate alone. If false, it is one of the model's own outputs.
  bool added = true;

  bool operator==(const GateHint&) const = default;
};

}  // namespace amble::host

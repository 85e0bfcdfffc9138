#pragma once

#include <limits>
#include <string>

namespace amble::host {

/// A device takes a sigmoid from a table or a few straight pieces, which may be off by this much.
inline constexpr float sigmoid_error = 0.01f;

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
  /// A vendor's calibration chooses the range of the sigmoids, which no output shows. A range that
  /// is too narrow would clip them, so a gate checks the bound on real detections before it uses
  /// it.
  bool unconfirmed = false;
  /// A witness has shown that `tensor` holds what the hint expects, whatever its range suggests.
  /// This is about one device, so it is not stored.
  bool witnessed = false;

  bool operator==(const GateHint&) const = default;
};

}  // namespace amble::host

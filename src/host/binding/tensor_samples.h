#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "amble/tensor.h"

namespace amble::host {

/// A form in which a network may come to see the witness photo. Networks tolerate much, so outputs
/// from a slightly wrong input still resemble the right ones. They resemble those of the same wrong
/// input more, which is why a witness has samples for each form.
struct PhotoForm {
  bool swapped = false;  ///< Red and blue have changed places.
  /// Each pixel's distance from white is multiplied by this. It is 2 where a network that wants 0
  /// to 1 gets -1 to 1, and 0.5 the other way round.
  float contrast = 1;
  bool clipped = false;  ///< What falls below black stays black, as in a quantized input.
};

/// Packages store their samples in this order.
inline constexpr std::array<PhotoForm, 8> photo_forms = {{{false, 1},
                                                          {true, 1},
                                                          {false, 0.5f},
                                                          {true, 0.5f},
                                                          {false, 2},
                                                          {true, 2},
                                                          {false, 2, true},
                                                          {true, 2, true}}};

/// Some elements of a device output, and their values on the witness photo.
struct TensorSamples {
  std::string name;
  Shape shape;
  std::vector<std::int64_t> indices;       ///< Row-major.
  std::vector<std::vector<float>> values;  ///< For each of photo_forms, a value for each index.
  /// The same after the Softmax that the tail applies. Empty if it applies none.
  std::vector<std::vector<float>> after_softmax;

  bool operator==(const TensorSamples&) const = default;
};

}  // namespace amble::host

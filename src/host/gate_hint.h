#pragma once

#include <string>

namespace amble {

/// Says that the device has done the scan: at each pixel, its output `maxima` [N,1,H,W] holds the
/// highest code over the channels of its output `tensor` [N,C,H,W].
struct GateHint {
  std::string maxima;
  std::string tensor;

  bool operator==(const GateHint&) const = default;
};

}  // namespace amble

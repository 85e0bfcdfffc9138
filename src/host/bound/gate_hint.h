#pragma once

#include <string>

namespace amble::host {

/// Says that the device has an extra output, `maxima` [N,1,H,W], which holds at each pixel the
/// highest code among the channels of its output `tensor` [N,C,H,W]. A gate can then read one byte
/// a pixel in place of C.
struct GateHint {
  std::string maxima;
  std::string tensor;

  bool operator==(const GateHint&) const = default;
};

}  // namespace amble::host

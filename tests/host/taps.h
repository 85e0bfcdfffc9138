#pragma once

#include <algorithm>
#include <vector>

#include "host/decode/label_map.h"

namespace amble::test {

/// The taps of a linear resize with half-pixel centres.
inline std::vector<host::Tap> linear_taps(int source, int size) {
  std::vector<host::Tap> taps;
  for (int i = 0; i < size; ++i) {
    const double at = std::clamp((i + 0.5) * source / size - 0.5, 0.0, source - 1.0);
    const int first = static_cast<int>(at);
    taps.push_back({first, std::min(first + 1, source - 1), static_cast<float>(at - first)});
  }
  return taps;
}

}  // namespace amble::test

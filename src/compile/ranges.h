#pragma once

#include <map>
#include <string>

#include "compile/flow.h"

namespace amble::compiler {

/// An interval of real values that includes 0, as every quantized tensor's must.
struct Range {
  float low = 0;
  float high = 0;

  float width() const { return high - low; }
};

using Ranges = std::map<std::string, Range>;

/// A value that holds parts of very different ranges, such as pixel coordinates and probabilities.
struct Mixture {
  std::string origin;  ///< Where the parts meet, and from where the value is moved.
  std::string narrow;  ///< The part that one scale would flatten.
  float narrow_width = 0;
  float step = 0;  ///< The size of a step, if 8 bits spanned the whole.

  /// A clause for messages.
  std::string describe() const;
};

std::map<std::string, Mixture> find_mixtures(const Flow& flow, const Ranges& ranges);

}  // namespace amble::compiler

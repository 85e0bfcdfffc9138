#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "amble/export.h"

namespace amble {

using Parameter =
    std::variant<bool, double, std::string, std::vector<double>, std::vector<std::string>>;
using Parameters = std::map<std::string, Parameter>;

/// Says what runs in the place of a model's postamble graph. Where it is optional, leaving it out
/// lets Amble derive a decoder, while an empty Postamble asks for ONNX Runtime.
struct Postamble {
  std::string kernel;        ///< A registered kernel that takes unpadded, dequantized floats.
  std::string fused_kernel;  ///< A registered kernel that takes the raw buffers.
  Parameters parameters;     ///< Handed to the kernel when it is built.

  /// As a JSON object, which is "{}" for an empty Postamble. Throws if both kernels are named, or
  /// if there are parameters and no kernel.
  AMBLE_API std::string as_spec() const;
  AMBLE_API static Postamble from_spec(std::string_view spec);

  bool operator==(const Postamble&) const = default;
};

}  // namespace amble

#pragma once

#include <string>

#include "amble/tensor.h"

namespace amble::host {

/// A tensor as a graph or a row program knows it, with no layout and no scale.
struct NamedShape {
  std::string name;
  Shape shape;
  /// An input of an integer type takes a device's codes of that type as they are, to dequantize
  /// them itself.
  ElementType type = ElementType::float32;
};

}  // namespace amble::host

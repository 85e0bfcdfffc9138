#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "amble/tensor.h"

namespace amble {

/// Throws if a dimension is negative or the count passes the limit. Errors call it `tensor`.
AMBLE_INTERNAL std::int64_t element_count(const Shape& shape, std::string_view tensor = "");

/// The row-major strides, in elements.
AMBLE_INTERNAL Shape dense_strides(const Shape& shape);

/// The coordinates of the element at a row-major index.
AMBLE_INTERNAL Shape unravel(std::int64_t index, const Shape& shape);

/// As "1x3x640x640", with "?" for a negative dimension and "scalar" for rank 0.
AMBLE_INTERNAL std::string shape_text(const Shape& shape);

/// For a >= 0 and b > 0.
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return (a + b - 1) / b;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace amble

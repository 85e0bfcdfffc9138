#pragma once

#include <cstdint>

#include "amble/tensor.h"

namespace amble {

/// The letters that an order calls the logical axes by: "nchw" for four. Throws for more than five.
std::string_view axis_letters(const Shape& shape);

/// Row-major order with no padding, as one region.
AMBLE_INTERNAL Layout dense_layout(ElementType type, const Shape& shape);

/// The bytes that logical index `index` of an axis adds to its region's offset.
inline std::int64_t axis_offset(const RegionAxis& axis, std::int64_t index) {
  const std::int64_t position = index - axis.begin + axis.phase;
  if (axis.block == 0) return position * axis.stride;
  return position / axis.block * axis.block_stride + position % axis.block * axis.stride;
}

/// The region that holds an element. The layout must have regions, and the element must exist.
AMBLE_INTERNAL const Region& region_of(const Layout& layout, const Shape& coordinates);

/// Where byte `byte` of an element lies, counting from the least significant.
AMBLE_INTERNAL std::int64_t address_of(const Layout& layout, const Shape& coordinates,
                                       int byte = 0);

}  // namespace amble

#pragma once

#include <cstdint>
#include <string_view>

#include "graph/graph.h"

namespace amble::graph {

/// The most axes of a value inside a graph. A buffer has a lower limit.
inline constexpr int most_axes = 32;

/// The bytes of a value, or 0 if its shape is not fixed. Throws if its rank or its known sizes pass
/// their limits. Errors call it `name`.
std::int64_t checked_bytes(const ValueType& type, std::string_view name);

}  // namespace amble::graph

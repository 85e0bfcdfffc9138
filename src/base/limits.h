#pragma once

#include <cstdint>

/// Bounds on what files may ask for. They lie well above real use and are checked before memory
/// is allocated.
namespace amble::limits {

/// One file, one buffer, or all that an archive unpacks to. Protobuf stops here too.
inline constexpr std::int64_t bytes = (std::int64_t{1} << 31) - 1;
inline constexpr std::int64_t tensor_elements = std::int64_t{1} << 29;
inline constexpr int rank = 8;
inline constexpr int layout_regions = 4096;
inline constexpr int image_side = 32768;
inline constexpr int graph_nodes = 200'000;
inline constexpr int nesting = 64;
inline constexpr std::int64_t folded_bytes = std::int64_t{1} << 28;

}  // namespace amble::limits

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "amble/tensor.h"
#include "kernels/resample.h"

// Pixel levels, 0 to 255, to a tensor's codes.
namespace amble::kernels {

/// Level i of a run becomes the code nearest to level * gains[i % 4] + offsets[i % 4].
struct LevelMap {
  ElementType type = ElementType::float32;
  std::array<float, 4> gains = {};
  std::array<float, 4> offsets = {};
  std::optional<ByteMask> mask;  ///< Set by with_shortcut.
};

/// The same map, with a mask if one gives the same codes for all 256 levels.
LevelMap with_shortcut(LevelMap map);

/// For the types up to float32. Integer codes round ties to even and saturate.
void encode_levels(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                   std::byte* codes);

/// Moves pixels of four codes, each of `code_size` bytes, to one every `stride` bytes. A shorter
/// stride cuts each pixel; a longer one leaves the bytes between them as they are.
void space_pixels(const std::byte* pixels, std::int64_t count, int code_size, std::int64_t stride,
                  std::byte* row);

}  // namespace amble::kernels

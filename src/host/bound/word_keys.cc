#include "host/bound/word_keys.h"

#include <algorithm>
#include <cmath>

namespace amble::host {

bool has_word_keys(const TensorSpec& spec) {
  const auto steps_by_words = [](const RegionAxis& axis) {
    return axis.stride % 4 == 0 && axis.block_stride % 4 == 0;
  };
  const auto holds_words = [&](const Region& region) {
    return region.plane_stride == 1 && region.offset % 4 == 0 &&
           std::ranges::all_of(region.axes, steps_by_words);
  };
  return spec.type == ElementType::int32 && std::ranges::all_of(spec.layout.regions, holds_words);
}

std::int64_t lowest_word(int key) {
  if (key == 128) return 0;
  const int steps = std::abs(key - 128);
  const auto distance = std::max<std::int64_t>(steps, std::llround(std::exp2(steps * 31.0 / 128)));
  return key < 128 ? -distance : distance;
}

}  // namespace amble::host

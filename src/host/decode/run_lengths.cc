#include <algorithm>

#include "amble/results.h"
#include "base/error.h"

namespace amble {
namespace {

// `window` holds every pixel for which `is_set(x, y)` may be true.
template <typename IsSet>
std::vector<std::uint32_t> run_lengths(Size size, const Mask& window, IsSet is_set) {
  std::vector<std::uint32_t> counts = {0};
  const auto add = [&](bool set, std::int64_t pixels) {
    if (pixels == 0) return;
    if (set != (counts.size() % 2 == 0)) counts.push_back(0);
    counts.back() += static_cast<std::uint32_t>(pixels);
  };
  const std::int64_t height = size.height;
  add(false, window.x * height);
  for (int x = 0; x < window.width; ++x) {
    add(false, window.y);
    for (int y = 0; y < window.height; ++y) add(is_set(x, y), 1);
    add(false, height - window.y - window.height);
  }
  add(false, (size.width - window.x - window.width) * height);
  return counts;
}

}  // namespace

std::vector<std::uint32_t> mask_run_lengths(const Results& results, std::size_t index) {
  if (index >= results.masks.size()) {
    fail(ErrorCode::invalid_argument, "there is no mask {}, as the results have {}", index,
         results.masks.size());
  }
  const Mask& mask = results.masks[index];
  return run_lengths(results.size, mask, [&](std::size_t x, std::size_t y) {
    return results.mask_pixels[mask.offset + y * mask.width + x] != 0;
  });
}

std::map<int, std::int64_t> region_areas(const Results& results) {
  if (results.class_map.empty()) return {};
  std::vector<std::int64_t> counts(Results::no_class + 1);
  if (results.masks.empty()) {
    for (const std::uint16_t index : results.class_map) ++counts[index];
  }
  for (std::size_t index = 0; index < std::min(results.masks.size(), counts.size()); ++index) {
    const Mask& mask = results.masks[index];
    const std::uint8_t* first = results.mask_pixels.data() + mask.offset;
    counts[index] =
        std::count(first, first + static_cast<std::size_t>(mask.width) * mask.height, 1);
  }
  std::map<int, std::int64_t> areas;
  for (int index = 0; index < Results::no_class; ++index) {
    if (counts[index] > 0) areas[index] = counts[index];
  }
  return areas;
}

std::vector<std::uint32_t> region_run_lengths(const Results& results, int class_index) {
  const Size size = results.size;
  if (results.class_map.size() != static_cast<std::size_t>(size.width) * size.height) {
    fail(ErrorCode::invalid_argument, "the results have no class map; use the task segment");
  }
  if (class_index >= 0 && class_index < std::ssize(results.masks)) {
    return mask_run_lengths(results, class_index);
  }
  return run_lengths(size, {0, 0, size.width, size.height}, [&](std::size_t x, std::size_t y) {
    return results.class_map[y * size.width + x] == class_index;
  });
}

}  // namespace amble

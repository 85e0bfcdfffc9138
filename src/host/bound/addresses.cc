#include "host/bound/addresses.h"

#include <utility>

#include "base/layout.h"

namespace amble::host {
namespace {

bool touches(const RegionAxis& axis, std::int64_t lowest, std::int64_t highest) {
  return lowest < axis.begin + axis.extent && highest >= axis.begin;
}

}  // namespace

Index AddressMap::locate(const Layout& layout, std::vector<Index> coordinates, int byte) {
  Candidates candidates;
  for (const Region& region : layout.regions) {
    bool possible = true;
    std::int64_t fixed = region.offset + byte * region.plane_stride;
    for (std::size_t axis = 0; possible && axis < coordinates.size(); ++axis) {
      const Index index = coordinates[axis];
      possible = touches(region.axes[axis], index.offset, indices_.highest(index));
      if (possible && index.uniform()) fixed += axis_offset(region.axes[axis], index.offset);
    }
    if (possible) candidates.emplace_back(&region, fixed);
  }
  const std::int64_t first = candidates[0].second;
  for (auto& candidate : candidates) candidate.second -= first;

  std::int64_t shift = first;
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    Index& index = coordinates[axis];
    const RegionAxis& range = candidates[0].first->axes[axis];
    if (index.uniform()) {
      index = {};
    } else if (candidates.size() == 1 && range.block == 0) {
      shift += (index.offset - range.begin) * range.stride;
      index.offset = range.begin;
    }
  }
  const auto [entry, is_new] = known_.try_emplace({candidates, coordinates});
  if (is_new) entry->second = walk(candidates, coordinates);
  return entry->second + shift;
}

Index AddressMap::walk(const Candidates& candidates, const std::vector<Index>& coordinates) {
  Pattern addresses(rows_);
  for (std::size_t row = 0; row < rows_; ++row) {
    for (const auto& [region, fixed] : candidates) {
      bool inside = true;
      std::int64_t address = fixed;
      for (std::size_t axis = 0; inside && axis < coordinates.size(); ++axis) {
        const Index index = coordinates[axis];
        if (index.uniform()) continue;
        const std::int64_t position = indices_.pattern(index.pattern)[row] + index.offset;
        inside = touches(region->axes[axis], position, position);
        address += axis_offset(region->axes[axis], position);
      }
      if (!inside) continue;
      addresses[row] = static_cast<std::int32_t>(address);
      break;
    }
  }
  return indices_.intern(std::move(addresses));
}

}  // namespace amble::host

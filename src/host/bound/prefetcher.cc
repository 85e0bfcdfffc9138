#include "host/bound/prefetcher.h"

#include <map>
#include <set>
#include <utility>

namespace amble::host {
namespace {

// Leaves out each offset whose neighbours are no more than a cache line apart.
std::vector<std::int32_t> thinned(const std::set<std::int32_t>& offsets) {
  std::vector<std::int32_t> kept;
  for (const std::int32_t offset : offsets) {
    if (kept.size() > 1 && offset - kept[kept.size() - 2] <= cache_line) kept.pop_back();
    kept.push_back(offset);
  }
  return kept;
}

}  // namespace

Prefetcher::Prefetcher(std::shared_ptr<const BoundSegment> segment,
                       std::initializer_list<Role> roles)
    : segment_(std::move(segment)) {
  const std::vector<bool> needed = needed_by(segment_->code, segment_->columns_of(roles));
  std::map<std::pair<int, int>, std::set<std::int32_t>> offsets;
  for (Value value = 0; value < std::ssize(needed); ++value) {
    const BoundLoad* load = needed[value] ? segment_->load_at(value) : nullptr;
    if (load == nullptr) continue;
    for (const ByteAddress& byte : load->bytes) {
      offsets[{byte.tensor, byte.pattern}].insert(byte.offset);
    }
  }
  for (const auto& [place, own] : offsets) {
    groups_.push_back({place.first, place.second, thinned(own)});
  }
}

void Prefetcher::ask_for(const kernels::Frame& frame, std::span<const std::int32_t> rows) const {
  for (const Group& group : groups_) {
    const Pattern& addresses = segment_->patterns[group.pattern];
    std::int32_t last_line = -1;
    for (const std::int32_t row : rows) {
      const std::int32_t line = addresses[row] / cache_line;
      if (std::exchange(last_line, line) == line) continue;
      const std::byte* bytes = frame.tensors[group.tensor] + addresses[row];
#pragma GCC unroll 4
      for (const std::int32_t offset : group.offsets) {
        __builtin_prefetch(bytes + offset, 0, second_level);
      }
    }
  }
}

}  // namespace amble::host

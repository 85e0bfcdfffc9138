#include "gstreamer/latency.h"

#include <algorithm>
#include <vector>

namespace amble::gstreamer {

bool Latency::record(std::chrono::nanoseconds time) {
  constexpr std::size_t remembered = 32;
  recent_.push_back(time);
  if (recent_.size() > remembered) recent_.pop_front();

  std::vector sorted(recent_.begin(), recent_.end());
  std::ranges::sort(sorted);
  const std::chrono::nanoseconds upper_quartile = sorted[sorted.size() * 3 / 4];
  const std::chrono::nanoseconds before = reported_;
  if (upper_quartile <= before && before <= 3 * upper_quartile) return false;
  reported_ = std::chrono::ceil<std::chrono::milliseconds>(upper_quartile * 3 / 2);
  return get() != before;
}

void Latency::reset() {
  recent_.clear();
  reported_ = std::chrono::nanoseconds::zero();
}

}  // namespace amble::gstreamer

#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "host/bound/bind.h"
#include "kernels/lanes.h"

namespace amble::host {

/// Asks the cache for the bytes that some columns of a row are computed from.
///
/// What a device has just written is in no cache. Asking early, and for many rows at once, lets the
/// waits for memory overlap with each other and with other work.
class Prefetcher {
 public:
  Prefetcher(std::shared_ptr<const BoundSegment> segment, std::initializer_list<Role> roles);

  /// `rows` are indices into Segment::rows. It is quickest if they rise.
  void ask_for(const kernels::Frame& frame, std::span<const std::int32_t> rows) const;

 private:
  // The bytes that lie at fixed distances from one address of each row.
  struct Group {
    int tensor = 0;
    int pattern = 0;
    std::vector<std::int32_t> offsets;  // Just enough of them to touch every cache line.
  };

  std::shared_ptr<const BoundSegment> segment_;
  std::vector<Group> groups_;
};

}  // namespace amble::host

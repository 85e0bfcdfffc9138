#pragma once

#include <map>
#include <vector>

#include "host/bound/bind.h"

namespace amble {

/// A necessary condition on a row's raw bytes, for every threshold: if the row's score is above t,
/// then for at least one probe the ceiling of the key at its address is above t too.
struct ProbeSet {
  std::map<ByteAddress, int> probes;  ///< The value is an index into `ceilings`.
  std::vector<ByteTable> ceilings;
};

/// The conditions that bounds on the segment's scores give, each sufficient alone as a gate. A
/// key is a value's most significant byte, or as word_keys.h says.
AMBLE_INTERNAL std::vector<ProbeSet> derive_probes(const BoundSegment& segment);

}  // namespace amble

#pragma once

#include <map>
#include <vector>

#include "host/bound/bind.h"

namespace amble::host {

/// A way to rule out rows by looking at a few of their raw bytes, without computing their scores.
///
/// A probe is one byte of every row. Its ceiling gives, for each of the 256 values of that byte,
/// the highest score that the byte can lead to. A row can score above a threshold only if the
/// ceiling of at least one of its probes is above the threshold too.
///
/// For example, let a row's 80 scores be sigmoid(0.1 * code) of 80 int8 codes. There are then 80
/// probes, which share the ceiling sigmoid(0.1 * code). At a threshold of 0.25 that ceiling passes
/// from code -10 up, so a row whose codes are all below -10 is skipped.
///
/// For an element wider than a byte, the 256 values are those of its key; see word_keys.h.
struct ProbeSet {
  std::map<ByteAddress, int> probes;  ///< For each probed byte, an index into `ceilings`.
  std::vector<ByteTable> ceilings;
  /// It probes something like a sum of the scores, which many low scores can make pass.
  bool loose = false;
};

/// Finds the sets that follow from the segment's instructions. Any one of them is enough for a
/// gate. For scores that are objectness times class, one set probes the objectness and another the
/// classes. The list is empty if no single byte limits the score, as in a softmax.
AMBLE_INTERNAL std::vector<ProbeSet> derive_probes(const BoundSegment& segment);

}  // namespace amble::host

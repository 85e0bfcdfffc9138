#pragma once

#include <optional>
#include <span>

#include "host/bound/bind.h"

namespace amble::host {

/// Tells whether an instruction of `source` is the mean of a distribution over 8-bit codes: a sum
/// of weighted terms over the plain sum of the same terms, where binding has made each term a
/// look-up in one table. `bound_values` gives the place in `bound` of each earlier instruction.
std::optional<TableMean> as_table_mean(const Instruction& instruction, const Segment& source,
                                       const BoundSegment& bound,
                                       std::span<const Value> bound_values);

}  // namespace amble::host

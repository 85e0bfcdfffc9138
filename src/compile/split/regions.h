#pragma once

#include <optional>
#include <vector>

#include "compile/flow.h"
#include "compile/target/target.h"

namespace amble::compiler {

/// For each node, the cost that running it on the device saves, which may be negative. Nothing for
/// a node that must stay on the host.
using Gains = std::vector<std::optional<double>>;

/// Cuts the nodes into lists that run one after another, by turns on the host and on the device,
/// starting and ending with the host. Regions are taken best first, for as long as they gain more
/// than their transfers and calls cost and the target allows another.
std::vector<std::vector<int>> choose_regions(const Flow& flow, const Gains& gains,
                                             const Target& target);

}  // namespace amble::compiler

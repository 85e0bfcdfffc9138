#pragma once

#include <optional>

#include "amble/preprocessor.h"
#include "graph/graph.h"

namespace amble::fuse {

/// `settings` make the one input of `preamble`, a normalised graph. Returns settings that make its
/// one output instead, or nothing unless the graph only moves pixels within small blocks (Focus,
/// transposes, colour swaps) and scales or shifts each channel.
std::optional<Preprocessing> fold_preamble(const graph::Graph& preamble,
                                           const Preprocessing& settings);

}  // namespace amble::fuse

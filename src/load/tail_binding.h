#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "host/binding/match.h"
#include "plan/plan.h"

namespace amble::load {

/// For each input of `tail`, the output of the plan that feeds it, by host::match_tensors. Those
/// outputs are given the axis order of the inputs.
std::vector<std::string> bind_tail(plan::Plan& plan, const graph::Graph& tail, host::Clues clues);

/// Leaves out the Sigmoids of `tail` that the device has applied, as far as the ranges of the
/// outputs in `feeds` show that.
void drop_applied_sigmoids(graph::Graph& tail, const plan::Plan& plan,
                           const std::vector<std::string>& feeds);

/// Gives one of the plan's tensors its channels first.
void put_channels_first(plan::Plan& plan, const std::string& name);

}  // namespace amble::load

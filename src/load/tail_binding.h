#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "package/plan.h"

namespace amble {

/// What a format tells about its device's outputs.
enum class Ports {
  anonymous,      ///< Only their order: their names are Amble's own, and the graph is the vendor's.
  named,          ///< Their order, and names that the graph's author may have used.
  channels_last,  ///< As `named`, but the graph may want the channels first.
  unordered,      ///< Names, but no order that could settle a tie.
};

/// For each input of `graph`, the output of the plan that feeds it: as `bind` says, else by name,
/// else by shape with ties in order, else by the number of elements. Outputs are turned to have
/// their channels first where the graph wants that.
std::vector<std::string> bind_tail(Plan& plan, const Graph& graph,
                                   const std::map<std::string, std::string>& bind, Ports ports);

/// Gives one of the plan's tensors its channels first.
void put_channels_first(Plan& plan, const std::string& name);

/// Throws if `bind` names something other than an output of the plan.
void check_bound_names(const Plan& plan, const std::map<std::string, std::string>& bind);

}  // namespace amble

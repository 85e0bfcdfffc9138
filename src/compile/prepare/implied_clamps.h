#pragma once

#include <functional>
#include <map>
#include <string>

#include "compile/prepare/given_scales.h"

// A scale whose lowest code stands for 0 clamps its value as a Relu does, so quantizers drop the
// Relu. Wherever Amble does without that scale, the graph needs the node back.
namespace amble::compiler {

enum class Clamp { none, relu, relu6 };

/// Asks `choose` about each node whose output has such a scale in `given`, unless a clamp writes
/// or reads that output already, and adds the clamp that it names. `flow` describes the graph as it
/// was, and `node` is an index into it.
///
/// The clamp's output keeps the value's name. Returns, by that name, the new name of its input.
std::map<std::string, std::string> restore_clamps(
    graph::Graph& graph, const Scales& given,
    const std::function<Clamp(const Flow& flow, int node)>& choose);

}  // namespace amble::compiler

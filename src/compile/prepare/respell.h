#pragma once

#include "compile/prepare/given_scales.h"
#include "graph/graph.h"

namespace amble::compiler {

/// Exporters spell one layer in many ways. This gives each the spelling that NPUs document, as
/// their compilers do, so that a profile need not list them all. That includes writing out an
/// activation that only a scale implied. Results keep their names.
///
/// It leaves alone what follows the last layer, and removes no value that has a scale in `given`.
void respell(graph::Graph& graph, GivenScales& given);

}  // namespace amble::compiler

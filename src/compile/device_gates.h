#pragma once

#include "compile/compiler.h"

namespace amble::compiler {

/// Gives the device one more output for each tensor of class scores, where that shortens the
/// decoder's scan enough: each pixel's highest score or, if the target cannot compute that, the sum
/// of its scores. The parts must be float graphs still. For each gated tensor that has one of
/// `scales`, the new values get theirs.
void add_device_gates(Compiled& compiled, const Target& target, const SourceModel& source,
                      Scales& scales);

/// Gives a float graph the gates that add_device_gates gave to its twin, under the same names.
void repeat_device_gates(graph::Graph& graph, const std::vector<host::GateHint>& hints,
                         const SourceModel& source);

/// Takes out each added gate whose buffer would have the size of another output of its grid. A
/// runtime that loses the outputs' names could not tell the two apart.
void drop_lookalike_gates(graph::Graph& core, std::vector<host::GateHint>& hints,
                          const Target& target);

/// The hints that were `added`, and then those that the model's own device outputs give.
std::vector<host::GateHint> with_own_gates(std::vector<host::GateHint> added,
                                           const std::vector<Part>& parts);

}  // namespace amble::compiler

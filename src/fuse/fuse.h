#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "host/bound/gate_hint.h"

// The postamble compiler, as the layers below see it. Every `tail` is a normalised graph, and may
// have no nodes.
namespace amble::fuse {

/// Compiles `tail` for `task` and binds it to `tensors`, by name or else by exact shape. A tensor
/// may hold a batch of the input that the tail takes.
Decoder make_decoder(const graph::Graph& tail, std::vector<TensorSpec> tensors, const Task& task,
                     Size input_size, Engine engine, const std::vector<host::GateHint>& hints = {});

/// The bytes of the row program, for a package. Nothing if part of the tail cannot be traced.
/// Throws if the task does not fit the tail.
std::optional<std::string> stored_row_program(const graph::Graph& tail, const Task& task);

/// The tail's inputs for which a GateHint would shorten the scan: all of their channels, and
/// nothing else, decide the scores of a row.
std::vector<std::string> gateable_inputs(const graph::Graph& tail, const Task& task);

/// Whether the planes that a segment task selects are the results of a Sigmoid, in the graph or as
/// the task's activation. Each is then a probability of its own, so Task::independent_planes suits
/// them.
bool ends_in_sigmoid(const graph::Graph& graph, const Task& task);

}  // namespace amble::fuse

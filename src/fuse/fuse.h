#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "host/gate_hint.h"

// The postamble compiler, as the layers below see it. Every `tail` is a normalised graph, and may
// have no nodes.
namespace amble {

/// Compiles `tail` for `task` and binds it to `tensors`, by name or else by exact shape. A tensor
/// may hold a batch of the input that the tail takes.
Decoder make_decoder(const Graph& tail, std::vector<TensorSpec> tensors, const Task& task,
                     Size input_size, Engine engine, const std::vector<GateHint>& hints = {});

/// The bytes of the row program, for a package. Nothing if part of the tail cannot be traced.
/// Throws if the task does not fit the tail.
std::optional<std::string> stored_row_program(const Graph& tail, const Task& task);

/// Infers the task from the tail's metadata and from what it computes, and reports the conclusion
/// as a note. Where that is ambiguous, throws a bad_task Error that lists the outputs and shows a
/// task to start from. Where `tensors` describe inputs of the tail by name, their quantized ranges
/// tell the probabilities that the device has already made.
Task infer_task(const Graph& tail, const std::vector<TensorSpec>& tensors = {});

/// The tail's inputs for which a GateHint would shorten the scan: all of their channels, and
/// nothing else, decide the scores of a row.
std::vector<std::string> gateable_inputs(const Graph& tail, const Task& task);

/// The class names in the graph's metadata, if any.
std::vector<std::string> metadata_labels(const Graph& graph);

/// Whether the tracer has a rule for this node, so that it is cheap in a fused tail.
bool traceable(const Graph& graph, const Node& node);

/// ONNX text of a tail to start from, which takes the graph's outputs.
std::string tail_template(const Graph& graph, Size input_size);

}  // namespace amble

#pragma once

#include <optional>

#include "graph/graph.h"

// Converters from integer formats leave bare codes at a graph's ends and between its layers. Read
// as numbers, such codes give scores like 79.
namespace amble::graph {

/// Gives float32 values, under their old names, to each output that holds a QuantizeLinear's codes,
/// and to a first input that only reaches DequantizeLinear nodes. A uint8 input stays, since its
/// codes are a photo's pixels. Returns whether anything changed.
///
/// Throws if an output holds codes whose scale is not known.
bool make_ends_real(Graph& graph);

/// The quantization of the QuantizeLinear that reads an input, or of the DequantizeLinear that
/// writes an output. No value unless there is one such node, with one constant scale.
std::optional<TensorSpec> codes_at_end(const Graph& graph, const std::string& name);

/// Makes nodes that only move a QuantizeLinear's codes move real values instead, between a
/// DequantizeLinear and a QuantizeLinear of that scale. No value changes.
void move_values_not_codes(Graph& graph);

}  // namespace amble::graph

#pragma once

#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"

// On processors with AMX, the 8-bit matrix product of ONNX Runtime before 1.26 gives wrong values
// in the last columns if their number is 17 to 31 past a multiple of 32. Such products are kept in
// float, on every processor, so that all of them give the same results.
namespace amble::graph {

/// Whether the node is a QLinearConv, QLinearMatMul, ConvInteger or MatMulInteger that could meet
/// the fault.
bool is_faulty_integer_product(const Graph& graph, const Node& node);

/// Nodes that compute one of those four operators in float. The last one only converts its first
/// input to the operator's output.
std::vector<Node> product_in_float(const Graph& graph, const Node& product, NameSet& names);

/// Replaces each faulty integer product. If ONNX Runtime is to `optimize` the graph, this also
/// keeps it from making new ones out of products of rounded values.
void guard_integer_products(Graph& graph, bool optimize);

}  // namespace amble::graph

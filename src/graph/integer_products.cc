#include "graph/integer_products.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/edit.h"
#include "graph/operators.h"

namespace amble::graph {
namespace {

// Such a convolution has a kernel of its own, which is right.
bool is_symmetric_conv(const Graph& graph, const Node& conv, const Node& weights) {
  const Tensor* codes = graph.constant(weights.inputs[0]);
  const Tensor* zeros = weights.has_input(2) ? graph.constant(weights.inputs[2]) : nullptr;
  return codes != nullptr && zeros != nullptr && codes->type == ElementType::int8 &&
         std::ranges::all_of(zeros->bytes, [](std::byte zero) { return zero == std::byte{0}; }) &&
         conv.attribute<std::int64_t>("group", 1) == 1 && codes->shape[0] % 4 == 0 &&
         codes->shape[1] % 4 == 0;
}

// `weights` is the DequantizeLinear of the product's second input.
bool meets_faulty_kernel(const Graph& graph, const Node& product, const Node& weights) {
  const ValueType* type = graph.fixed_type(product.outputs[0]);
  if (type == nullptr || type->shape.size() < 2 || product.is("ConvTranspose")) return false;
  if (!product.is("Conv")) return type->shape.back() % 32 > 16;
  const std::int64_t groups =
      std::max<std::int64_t>(product.attribute<std::int64_t>("group", 1), 1);
  return type->shape[1] / groups % 32 > 16 && !is_symmetric_conv(graph, product, weights);
}

}  // namespace

void guard_integer_products(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_rounding)) return;
  NameSet names(graph);
  std::map<std::string, Node> dequantized;
  for (Node node : std::exchange(graph.nodes, {})) {
    if (node.is("DequantizeLinear")) dequantized[node.outputs[0]] = node;
    const auto weights = is_product(node) ? dequantized.find(node.inputs[1]) : dequantized.end();
    if (weights != dequantized.end() && meets_faulty_kernel(graph, node, weights->second)) {
      // ONNX Runtime would remove an Identity, but it keeps this, and so fuses no 8-bit product.
      const std::string copy = names.fresh(node.inputs[0] + "_in_float");
      graph.nodes.push_back({.op = "Sum", .inputs = {node.inputs[0]}, .outputs = {copy}});
      if (graph.types.contains(node.inputs[0])) graph.types[copy] = graph.types[node.inputs[0]];
      node.inputs[0] = copy;
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace amble::graph

#include "graph/integer_products.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "base/shape.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"
#include "graph/replacement.h"

namespace amble::graph {
namespace {

bool is_faulty_width(std::int64_t columns) {
  return columns % 32 > 16;
}

std::int64_t groups_of(const Node& conv) {
  return std::max<std::int64_t>(conv.attribute<std::int64_t>("group", 1), 1);
}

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
  if (!product.is("Conv")) return is_faulty_width(type->shape.back());
  return is_faulty_width(type->shape[1] / groups_of(product)) &&
         !is_symmetric_conv(graph, product, weights);
}

void prevent_fusing(Graph& graph) {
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

bool has_scales(const Node& product) {
  return is_any(product, {"QLinearConv", "QLinearMatMul"});
}

std::string cast_to(ElementType type, const std::string& value, Replacement& nodes) {
  return nodes.add("Cast", {value}, {{"to", std::int64_t{onnx_type_code(type)}}});
}

// The first or the second factor of an integer product, less its zero point and times its scale.
std::string real_factor(const Graph& graph, const Node& product, std::size_t side,
                        Replacement& nodes) {
  // The sums of a long product of codes need more digits than float32 has. Conv takes no float64.
  const ElementType type =
      product.is("MatMulInteger") ? ElementType::float64 : ElementType::float32;
  const std::string& codes = product.inputs[has_scales(product) ? 3 * side : side];
  const auto parameter = [&](std::size_t index) {
    std::string value = cast_to(type, product.inputs[index], nodes);
    if (side == 0 || product.op.find("Conv") == std::string::npos) return value;
    Shape along_filters(graph.types.at(codes).shape.size(), 1);
    along_filters[0] = -1;
    return nodes.add("Reshape", {value, nodes.integers(along_filters)});
  };
  std::string value = cast_to(type, codes, nodes);
  const std::size_t zero_point = 2 + (has_scales(product) ? 3 * side : side);
  if (product.has_input(zero_point)) value = nodes.add("Sub", {value, parameter(zero_point)});
  return has_scales(product) ? nodes.add("Mul", {value, parameter(3 * side + 1)}) : value;
}

}  // namespace

bool is_faulty_integer_product(const Graph& graph, const Node& node) {
  if (!has_scales(node) && !is_any(node, {"ConvInteger", "MatMulInteger"})) return false;
  const ValueType* weights = graph.fixed_type(node.inputs[has_scales(node) ? 3 : 1]);
  if (weights == nullptr || weights->shape.size() < 2) return false;
  // ONNX Runtime refuses a zero point for each row, which real_factor would take for the columns'.
  const ValueType* zero_point = node.has_input(2) ? graph.fixed_type(node.inputs[2]) : nullptr;
  if (zero_point != nullptr && element_count(zero_point->shape) != 1) return false;
  if (node.is("QLinearConv")) return is_faulty_width(weights->shape[0] / groups_of(node));
  if (!node.is("ConvInteger")) return is_faulty_width(weights->shape.back());
  // This kernel has the pixels as its columns.
  const ValueType* result = graph.fixed_type(node.outputs[0]);
  return result == nullptr ||
         is_faulty_width(element_count(Shape(result->shape.begin() + 2, result->shape.end())));
}

std::vector<Node> product_in_float(const Graph& graph, const Node& product, NameSet& names) {
  Replacement nodes(product, graph.opsets.at(""), names);
  std::vector<std::string> operands = {real_factor(graph, product, 0, nodes),
                                       real_factor(graph, product, 1, nodes)};
  if (product.has_input(8)) {
    const std::string bias = cast_to(ElementType::float32, product.inputs[8], nodes);
    const std::string scale = nodes.add("Mul", {product.inputs[1], product.inputs[4]});
    operands.push_back(nodes.add("Mul", {bias, scale}));
  }
  const bool convolves = is_any(product, {"QLinearConv", "ConvInteger"});
  const std::string sums = nodes.add(convolves ? "Conv" : "MatMul", operands, product.attributes);
  nodes.set_output(0, has_scales(product) ? nodes.add("QuantizeLinear",
                                                      {sums, product.inputs[6], product.inputs[7]})
                                          : cast_to(ElementType::int32, sums, nodes));
  return nodes.finish();
}

void guard_integer_products(Graph& graph, bool optimize) {
  if (optimize) prevent_fusing(graph);
  const auto is_faulty = [&](const Node& node) { return is_faulty_integer_product(graph, node); };
  if (std::ranges::none_of(graph.nodes, is_faulty)) return;
  NameSet names(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (!is_faulty(node)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (Node& part : product_in_float(graph, node, names)) graph.nodes.push_back(std::move(part));
  }
}

}  // namespace amble::graph

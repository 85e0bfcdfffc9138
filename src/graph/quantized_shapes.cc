#include "graph/quantized_shapes.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "graph/onnx_rules.h"
#include "graph/unfuse.h"

namespace amble::graph {
namespace {

// Each operand of such an operator is followed by its scale and its zero point.
constexpr std::size_t inputs_per_operand = 3;

struct QuantizedOperator {
  std::string_view op;
  std::string_view float_op;  // It gives the same shape.
  std::size_t first_operand;
  std::size_t most_operands;
};

constexpr std::array<QuantizedOperator, 9> quantized_operators = {{
    {"QGemm", "Gemm", 0, 2},
    {"QLinearAdd", "Add", 0, 2},
    {"QLinearAveragePool", "AveragePool", 0, 1},
    {"QLinearConcat", "Concat", 2, SIZE_MAX},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1},
    {"QLinearLeakyRelu", "LeakyRelu", 0, 1},
    {"QLinearMul", "Mul", 0, 2},
    {"QLinearSigmoid", "Sigmoid", 0, 1},
    {"QLinearSoftmax", "Softmax", 0, 1},
}};

Node float_twin(const Node& node, const QuantizedOperator& kind) {
  Node twin = node;
  twin.op = kind.float_op;
  twin.domain.clear();
  twin.attributes.erase("channels_last");
  twin.attributes.erase("opset");
  twin.inputs.clear();
  for (std::size_t i = kind.first_operand;
       i < node.inputs.size() && twin.inputs.size() < kind.most_operands; i += inputs_per_operand) {
    twin.inputs.push_back(node.inputs[i]);
  }
  return twin;
}

// A QGemm gives real values unless it has a zero point for its output.
std::optional<ElementType> output_type(const Graph& graph, const Node& node, const Node& twin) {
  constexpr std::size_t zero_point_of_gemm = 8;
  const bool is_gemm = twin.is("Gemm");
  if (is_gemm && !node.has_input(zero_point_of_gemm)) return ElementType::float32;
  const auto like = graph.types.find(is_gemm ? node.inputs[zero_point_of_gemm] : twin.inputs[0]);
  return like == graph.types.end() ? std::nullopt : std::optional(like->second.type);
}

}  // namespace

void infer_quantized_type(Graph& graph, const Node& node) {
  const auto kind = std::ranges::find(quantized_operators, node.op, &QuantizedOperator::op);
  if (node.domain != runtime_domain || kind == quantized_operators.end() ||
      node.outputs.size() != 1 || node.attribute<std::int64_t>("channels_last", 0) != 0) {
    return;
  }
  const Node twin = float_twin(node, *kind);
  Graph in_float{.opsets = graph.opsets};
  for (const std::string& name : twin.inputs) {
    const auto type = graph.types.find(name);
    if (type == graph.types.end()) return;
    in_float.types[name] = {ElementType::float32, type->second.shape};
  }
  check_nodes({twin}, graph.opsets.at(""));
  infer_types(in_float, twin);
  const auto result = in_float.types.find(node.outputs[0]);
  const std::optional<ElementType> type = output_type(graph, node, twin);
  if (result == in_float.types.end() || !type) return;
  graph.types[node.outputs[0]] = {*type, result->second.shape};
}

}  // namespace amble::graph

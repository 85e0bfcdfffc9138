#include "graph/operands.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/operators.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

// Inference gives the result an axis for each element of a shape, however many there are.
void check_shape_operand(const Graph& graph, const Node& node, std::size_t index) {
  const ValueType* type = graph.fixed_type(node.inputs[index]);
  if (type == nullptr || element_count(type->shape) <= most_axes) return;
  fail(ErrorCode::limit, "{} passes the limit of {} axes; check its shape", node.label(),
       most_axes);
}

void check_scales(const Node& node, const Tensor& scales) {
  for (const double scale : to_doubles(scales)) {
    if (std::isfinite(scale) && scale > 0) continue;
    fail(ErrorCode::bad_model,
         "{} has the scale {}; quantize the model again, or use the float one", node.label(),
         scale);
  }
}

void check_divisor(const Node& node, const Tensor& divisor) {
  if (is_floating(divisor.type) || std::ranges::count(to_integers(divisor), 0) == 0) return;
  fail(ErrorCode::bad_model, "{} divides integers by 0; correct the model", node.label());
}

void check_diagonal(const Node& node, const Tensor& diagonal) {
  for (const double offset : to_doubles(diagonal)) {
    if (std::abs(offset) <= limits::tensor_elements) continue;
    fail(ErrorCode::bad_model, "{} has the diagonal {}, which no tensor has; correct the model",
         node.label(), offset);
  }
}

const Shape& input_shape(const Graph& graph, const Node& node, std::size_t index) {
  return graph.types.at(node.inputs[index]).shape;
}

void check_reshape(const Graph& graph, const Node& node) {
  const ValueType* from = graph.fixed_type(node.inputs[0]);
  const ValueType* to = graph.fixed_type(node.outputs[0]);
  if (from != nullptr && to != nullptr && element_count(from->shape) != element_count(to->shape)) {
    fail_operands(graph, node, text("that does not fill {}", shape_text(to->shape)));
  }
}

void check_convolution(const Graph& graph, const Node& node) {
  const auto fixed = [&](const std::string& name) { return graph.fixed_type(name) != nullptr; };
  if (!std::ranges::all_of(node.reads(), fixed)) return;
  const Shape& input = input_shape(graph, node, 0);
  const Shape& weights = input_shape(graph, node, 1);
  const std::int64_t groups = node.attribute<std::int64_t>("group", 1);
  const bool fits = input.size() >= 3 && weights.size() == input.size() &&
                    weights[1] * groups == input[1] && weights[0] % groups == 0 &&
                    (!node.has_input(2) || input_shape(graph, node, 2) == Shape{weights[0]});
  if (fits) return;
  fail_operands(graph, node, text("its weights do not fit those channels in {} group(s)", groups));
}

void check_indices(const Graph& graph, const Node& node) {
  const std::size_t rank = input_shape(graph, node, 0).size();
  const std::size_t index_rank = input_shape(graph, node, 1).size();
  if (rank > 0 && (node.op.ends_with("ND") ? index_rank > 0 : index_rank == rank)) return;
  fail_operands(graph, node, "its indices have the wrong rank");
}

}  // namespace

void check_before_inference(const Graph& graph, const Node& node) {
  if (node.is("ConstantOfShape")) check_shape_operand(graph, node, 0);
  if (is_any(node, {"Col2Im", "Expand", "Reshape"}) && node.has_input(1)) {
    check_shape_operand(graph, node, 1);
  }
  const Tensor* second = node.has_input(1) ? graph.constant(node.inputs[1]) : nullptr;
  if (second == nullptr) return;
  if (is_rounding(node)) check_scales(node, *second);
  if (is_any(node, {"Div", "Mod"})) check_divisor(node, *second);
  if (node.is("Trilu")) check_diagonal(node, *second);
}

void check_after_inference(const Graph& graph, const Node& node) {
  if (node.is("Reshape")) check_reshape(graph, node);
  if (node.is("Conv")) check_convolution(graph, node);
  if (is_any(node, {"GatherElements", "GatherND", "ScatterElements", "ScatterND"})) {
    check_indices(graph, node);
  }
}

void fail_operands(const Graph& graph, const Node& node, std::string_view cause) {
  std::vector<std::string> types;
  for (const std::string& name : node.reads()) types.push_back(graph.types.at(name).describe());
  fail(ErrorCode::bad_model,
       "{} cannot take ({}): {}; check the model and the shapes of its inputs", node.label(),
       join(types), cause);
}

}  // namespace amble::graph

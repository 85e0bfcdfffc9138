#include "graph/normalise.h"

#include <optional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "graph/convert_opset.h"
#include "graph/edit.h"
#include "graph/fold.h"
#include "graph/grid.h"
#include "graph/onnx_rules.h"
#include "graph/plain_forms.h"
#include "graph/quantized_shapes.h"
#include "graph/unfuse.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

// Folding is part of reading, which must end soon whatever a file asks for.
constexpr double most_folding_steps = 1 << 30;

class Folder {
 public:
  Folder(const Graph& given, std::int64_t default_opset, Size input_size)
      : given_(given), input_size_(input_size), names_(given) {
    graph_ = {.inputs = given.inputs,
              .outputs = given.outputs,
              .constants = given.constants,
              .opsets = given.opsets,
              .metadata = given.metadata};
    graph_.opsets.try_emplace("", default_opset);
    for (const std::string& name : given.inputs) graph_.types[name] = given.types.at(name);
    for (const auto& [name, value] : given.constants) {
      graph_.types[name] = {value->type, value->shape};
    }
  }

  Graph run() && {
    for (const Node& node : given_.nodes) add(node);
    remove_unused(graph_);
    return std::move(graph_);
  }

 private:
  void add(const Node& node) {
    if (node.outputs.empty()) return;
    if (node.is("If") && graph_.constants.contains(node.inputs[0])) return add_branch(node);
    std::vector<Node> replacement = unfused(graph_, node, names_);
    if (replacement.empty()) replacement = plain_form(graph_, node, names_);
    for (const Node& plainer : replacement) add(plainer);
    if (!replacement.empty()) return;
    if (NodeValues values = evaluate(node)) {
      for (std::size_t i = 0; i < values->size(); ++i) {
        graph_.set_constant(node.outputs[i], std::move((*values)[i]));
      }
      return;
    }
    for (const std::string& name : node.outputs) {
      const auto declared = given_.types.find(name);
      if (declared == given_.types.end() || !graph_.types.insert(*declared).second) continue;
      checked_bytes(declared->second, name);
    }
    spell_out_zero_point(graph_.nodes.emplace_back(node));
  }

  // When it is told to compute exactly, ONNX Runtime rewrites the zero point of int8 weights, and
  // writes out of bounds if the node has none.
  void spell_out_zero_point(Node& node) {
    const bool product = node.is("MatMulInteger");
    if (!product && !node.is("DequantizeLinear")) return;
    const Tensor* weights = graph_.constant(node.inputs[product ? 1 : 0]);
    const ValueType* scale = graph_.fixed_type(node.inputs[1]);
    const std::size_t place = product ? 3 : 2;
    if (weights == nullptr || weights->type != ElementType::int8 || scale == nullptr ||
        node.has_input(place)) {
      return;
    }
    const Shape shape = product ? Shape{} : scale->shape;
    node.inputs.resize(place);
    node.inputs.push_back(names_.fresh(node.outputs[0] + "_zero_point"));
    graph_.set_constant(node.inputs[place], {"", ElementType::int8, shape,
                                             std::vector<std::byte>(element_count(shape))});
  }

  NodeValues evaluate(const Node& node) {
    if (node.is("Constant")) return constant_value(node);
    if (node.domain == "amble" && node.op == "Grid") {
      std::vector<Tensor> grid = evaluate_grid(node, input_size_);
      spend(node, std::ssize(grid[0].bytes) + std::ssize(grid[1].bytes));
      return grid;
    }
    infer_types(graph_, node);
    infer_quantized_type(graph_, node);
    if (node.is("Shape") || node.is("Size")) return shape_value(graph_, node);
    const std::optional<FoldingCost> cost = folding_cost(graph_, node);
    if (!cost) return std::nullopt;
    spend(node, cost->bytes);
    if (steps_ + cost->steps > most_folding_steps) return std::nullopt;
    steps_ += cost->steps;
    return folded_value(graph_, node);
  }

  void spend(const Node& node, std::int64_t bytes) {
    folded_bytes_ += bytes;
    if (folded_bytes_ <= limits::folded_bytes) return;
    fail(ErrorCode::limit,
         "{} takes the folded constants past the limit of {} bytes; check the sizes that it is "
         "given",
         node.label(), limits::folded_bytes);
  }

  void add_branch(const Node& node) {
    const std::vector<std::int64_t> condition = to_integers(*graph_.constant(node.inputs[0]));
    const bool taken = !condition.empty() && condition[0] != 0;
    Graph branch = subgraph_of(node, taken ? "then_branch" : "else_branch");
    if (condition.size() != 1 || branch.outputs.size() != node.outputs.size() ||
        !branch.inputs.empty()) {
      fail(ErrorCode::bad_model, "{} does not fit its branch; export it again", node.label());
    }
    std::map<std::string, std::string> names;
    for (const auto& [name, value] : branch.constants) names[name] = names_.fresh(name);
    for (const Node& inner : branch.nodes) {
      for (const std::string& name : inner.outputs) names[name] = names_.fresh(name);
    }
    rename_values(branch, names);
    for (const auto& [name, value] : branch.constants) graph_.set_constant(name, *value);
    for (const Node& inner : branch.nodes) add(inner);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      add({.op = "Identity", .inputs = {branch.outputs[i]}, .outputs = {node.outputs[i]}});
    }
  }

  const Graph& given_;
  Size input_size_;
  NameSet names_;
  Graph graph_;
  std::int64_t folded_bytes_ = 0;
  double steps_ = 0;
};

}  // namespace

Graph normalised(const Graph& graph, std::int64_t opset, Size input_size) {
  // Folding comes first, because some conversions depend on shapes.
  Graph folded = Folder(graph, opset, input_size).run();
  if (folded.opsets.at("") >= opset) return folded;
  const Graph converted = convert_opset(folded, opset);
  return Folder(converted, opset, input_size).run();
}

}  // namespace amble::graph

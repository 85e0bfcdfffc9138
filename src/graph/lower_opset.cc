#include "graph/lower_opset.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "graph/edit.h"
#include "graph/operators.h"
#include "graph/replacement.h"

namespace amble::graph {
namespace {

const onnx::OpSchema* schema_at(const Node& node, std::int64_t opset) {
  return onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(opset), "");
}

// Writes one node as an earlier opset has it.
class Lowering {
 public:
  Lowering(const Graph& graph, const Node& node, std::int64_t opset, NameSet& names)
      : graph_(graph), node_(node), opset_(opset), nodes_(node, opset, names) {}

  // No value if that opset cannot say what the node does.
  std::optional<std::vector<Node>> run() {
    const onnx::OpSchema* newer = schema_at(node_, graph_.opsets.at(""));
    if (!node_.domain.empty() || newer == nullptr || has_subgraphs(node_)) return std::nullopt;
    const onnx::OpSchema* older = schema_at(node_, opset_);
    if (older == newer) return std::vector{node_};
    if (older == nullptr) {
      const std::optional<std::string> result = in_pieces();
      if (!result) return std::nullopt;
      nodes_.set_output(0, *result);
      return nodes_.finish();
    }
    if (means_something_new()) return std::nullopt;
    if (opset_ < 18 && !move_operands()) return std::nullopt;
    while (!node_.inputs.empty() && node_.inputs.back().empty()) node_.inputs.pop_back();
    if (std::ssize(node_.inputs) > older->max_input()) return std::nullopt;
    if (!drop_new_attributes(*older, *newer)) return std::nullopt;
    std::vector<Node> nodes = nodes_.finish();
    nodes.push_back(node_);
    return nodes;
  }

 private:
  std::string number(double value) { return nodes_.number(ElementType::float32, value); }
  std::string times(const std::string& a, const std::string& b) {
    return nodes_.add("Mul", {a, b});
  }
  std::string plus(const std::string& a, const std::string& b) { return nodes_.add("Add", {a, b}); }

  // Activations are spelled as PyTorch exports them, since compilers look for those patterns.
  std::optional<std::string> in_pieces() {
    const std::string x = node_.has_input(0) ? node_.inputs[0] : "";
    if (node_.is("Gelu")) {
      const bool exact = node_.attribute<std::string>("approximate", "none") == "none";
      const std::string sign =
          exact ? nodes_.add("Erf", {nodes_.add("Div", {x, number(std::numbers::sqrt2)})})
                : nodes_.add("Tanh", {times(plus(x, times(times(times(x, x), x), number(0.044715))),
                                            number(std::sqrt(2 / std::numbers::pi)))});
      return times(times(x, plus(sign, number(1))), number(0.5));
    }
    if (node_.is("Mish")) return times(x, nodes_.add("Tanh", {nodes_.add("Softplus", {x})}));
    if (node_.is("HardSwish")) {
      return times(x, nodes_.add("HardSigmoid", {x}, {{"alpha", 1.0f / 6}}));
    }
    return std::nullopt;
  }

  // Changes that show in no operand and no attribute's name.
  bool means_something_new() const {
    const auto is = [&](const char* key, const char* word) {
      return node_.attribute<std::string>(key, "") == word;
    };
    if (opset_ < 19 && is("coordinate_transformation_mode", "half_pixel_symmetric")) return true;
    if (opset_ < 19 && node_.is("Pad") && is("mode", "wrap")) return true;
    if (opset_ < 18 && (is("reduction", "max") || is("reduction", "min"))) return true;
    if (node_.attribute<std::int64_t>("ceil_mode", 0) != 0) return drops_last_window();
    return is_any(node_, {"DFT", "GridSample", "GroupNormalization", "RoiAlign"});
  }

  // From opset 22, a pool has no window that starts in the padding after the data.
  bool drops_last_window() const {
    const ValueType* input = graph_.fixed_type(node_.inputs[0]);
    const ValueType* output = graph_.fixed_type(node_.outputs[0]);
    if (input == nullptr || output == nullptr) return true;
    const Shape kernel = node_.attribute("kernel_shape", Shape{});
    const std::size_t axes = kernel.size();
    const Shape strides = node_.attribute("strides", Shape(axes, 1));
    const Shape dilations = node_.attribute("dilations", Shape(axes, 1));
    const Shape pads = node_.attribute("pads", Shape(2 * axes, 0));
    for (std::size_t i = 0; i < axes; ++i) {
      const std::int64_t covered =
          (output->shape[2 + i] - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1;
      if (covered < input->shape[2 + i] + pads[i] + pads[axes + i]) return true;
    }
    return false;
  }

  // Opset 18 turned the axes of reductions into an input, and let a Split count its outputs.
  bool move_operands() {
    if (node_.op.starts_with("Reduce") && !node_.is("ReduceSum") && node_.has_input(1)) {
      const Tensor* axes = graph_.constant(node_.inputs[1]);
      if (axes == nullptr) return false;
      node_.inputs.resize(1);
      if (axes->bytes.empty()) return true;
      node_.attributes["axes"] = to_integers(*axes);
      node_.attributes.erase("noop_with_empty_axes");
    }
    if (node_.is("Split") && node_.attributes.erase("num_outputs") > 0) {
      const auto axis = node_.attribute<std::int64_t>("axis", 0);
      Shape sizes;
      for (const std::string& name : node_.outputs) {
        const ValueType* type = graph_.fixed_type(name);
        if (type == nullptr) return false;
        sizes.push_back(type->shape[axis < 0 ? axis + std::ssize(type->shape) : axis]);
      }
      node_.inputs = {node_.inputs[0], nodes_.integers(sizes)};
    }
    return true;
  }

  // An attribute that the older operator lacks can go if it only states the default.
  bool drop_new_attributes(const onnx::OpSchema& older, const onnx::OpSchema& newer) {
    const auto is_new = [&](const auto& entry) {
      return !older.attributes().contains(entry.first);
    };
    for (const auto& entry : node_.attributes) {
      if (!is_new(entry)) continue;
      const auto& [key, value] = entry;
      const auto known = newer.attributes().find(key);
      if (known == newer.attributes().end()) return false;
      const onnx::AttributeProto& usual = known->second.default_value;
      const auto* whole = std::get_if<std::int64_t>(&value);
      const auto* word = std::get_if<std::string>(&value);
      const auto* list = std::get_if<Shape>(&value);
      const bool is_default =
          (whole != nullptr && usual.has_i() && *whole == usual.i()) ||
          (word != nullptr && usual.has_s() && *word == usual.s()) ||
          (list != nullptr && key == "dilations" && *list == Shape(list->size(), 1));
      if (!is_default) return false;
    }
    std::erase_if(node_.attributes, is_new);
    return true;
  }

  const Graph& graph_;
  Node node_;
  std::int64_t opset_;
  Replacement nodes_;
};

}  // namespace

bool fits_opset(const Graph& graph, const Node& node, std::int64_t opset) {
  if (graph.opsets.at("") <= opset) return true;
  NameSet names{Graph{}};
  return Lowering(graph, node, opset, names).run().has_value();
}

Graph lower_opset(const Graph& graph, std::int64_t opset) {
  if (graph.opsets.at("") <= opset) return graph;
  Graph lowered = graph;
  lowered.opsets[""] = opset;
  lowered.nodes.clear();
  NameSet names(graph);
  for (const Node& node : graph.nodes) {
    std::optional<std::vector<Node>> nodes = Lowering(graph, node, opset, names).run();
    if (!nodes) {
      fail(ErrorCode::unsupported,
           "{} cannot be written at opset {}; export the model at that opset", node.label(), opset);
    }
    for (Node& written : *nodes) {
      if (written.is("Constant")) {
        lowered.set_constant(written.outputs[0], written.attribute("value", Tensor{}));
      } else {
        lowered.nodes.push_back(std::move(written));
      }
    }
  }
  remove_unused(lowered);
  return lowered;
}

}  // namespace amble::graph

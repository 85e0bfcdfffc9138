#include "compile/target/facts.h"

#include <algorithm>
#include <numeric>

#include "base/element.h"
#include "base/shape.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

template <typename Numbers>
Fact numbers(const Numbers& values) {
  Fact fact;
  for (const auto value : values) fact.emplace_back(static_cast<double>(value));
  return fact;
}

Fact number(auto value) {
  return {static_cast<double>(value)};
}

// Attributes that conditions read under their own names, with ONNX's defaults.
const Facts& attribute_defaults() {
  static const Facts defaults = {{"allowzero", {0.0}},
                                 {"alpha", {}},
                                 {"approximate", {"none"}},
                                 {"auto_pad", {"NOTSET"}},
                                 {"beta", {}},
                                 {"blocksize", {}},
                                 {"ceil_mode", {0.0}},
                                 {"coordinate_transformation_mode", {"half_pixel"}},
                                 {"count_include_pad", {0.0}},
                                 {"group", {1.0}},
                                 {"keepdims", {1.0}},
                                 {"mode", {}},
                                 {"nearest_mode", {"round_prefer_floor"}},
                                 {"perm", {}},
                                 {"storage_order", {0.0}}};
  return defaults;
}

void add_attributes(const Node& node, Facts& facts) {
  if (node.is("Resize")) facts["mode"] = {"nearest"};
  if (node.is("Pad")) facts["mode"] = {"constant"};
  if (node.is("HardSigmoid")) {
    facts["alpha"] = {0.2};
    facts["beta"] = {0.5};
  }
  for (const auto& [key, value] : node.attributes) {
    if (!attribute_defaults().contains(key)) continue;
    if (const auto* whole = std::get_if<std::int64_t>(&value)) facts[key] = number(*whole);
    if (const auto* real = std::get_if<float>(&value)) facts[key] = number(*real);
    if (const auto* word = std::get_if<std::string>(&value)) facts[key] = {*word};
    if (const auto* list = std::get_if<Shape>(&value)) facts[key] = numbers(*list);
  }
  facts["trans_a"] = number(node.attribute<std::int64_t>("transA", 0));
}

const Tensor* constant_input(const Graph& graph, const Node& node, std::size_t index) {
  return node.has_input(index) ? graph.constant(node.inputs[index]) : nullptr;
}

Fact constant_fact(const Graph& graph, const Node& node, std::size_t index, Fact fallback) {
  const Tensor* constant = constant_input(graph, node, index);
  if (constant == nullptr || element_count(constant->shape) > 16) return fallback;
  return numbers(to_doubles(*constant));
}

void add_window(const Graph& graph, const Node& node, const Shape& input, Facts& facts) {
  const bool convolves = graph::is_any(node, {"Conv", "ConvTranspose"});
  Shape kernel = node.attribute("kernel_shape", Shape{});
  if (convolves) {
    const Shape& weights = graph.types.at(node.inputs[1]).shape;
    if (weights.size() > 2) kernel.assign(weights.begin() + 2, weights.end());
    const std::int64_t groups = node.attribute<std::int64_t>("group", 1);
    facts["depthwise"] = number(groups > 1 && input.size() > 1 && groups == input[1]);
    facts["weights"] = number(element_count(weights));
  }
  if (kernel.empty()) return;
  facts["kernel"] = numbers(kernel);
  facts["stride"] = numbers(node.attribute("strides", Shape(kernel.size(), 1)));
  facts["dilation"] = numbers(node.attribute("dilations", Shape(kernel.size(), 1)));
  facts["pads"] = numbers(node.attribute("pads", Shape(2 * kernel.size(), 0)));
}

Shape axes_of(const Graph& graph, const Node& node, std::int64_t rank) {
  if (node.is("Slice") || node.op.starts_with("Reduce")) {
    const bool slices = node.is("Slice");
    const Tensor* axes = constant_input(graph, node, slices ? 3 : 1);
    if (axes != nullptr) return to_integers(*axes);
    Shape leading(slices ? element_count(graph.types.at(node.inputs[1]).shape) : rank);
    std::iota(leading.begin(), leading.end(), 0);
    return leading;
  }
  const bool last = graph::is_any(node, {"Softmax", "LogSoftmax", "LayerNormalization"});
  return {node.attribute<std::int64_t>("axis", last ? -1 : (node.is("Flatten") ? 1 : 0))};
}

std::string broadcast_kind(Shape smaller, const Shape& result) {
  if (smaller == result) return "same";
  if (element_count(smaller) == 1) return "scalar";
  if (smaller.size() > result.size() || result.size() < 2) return "other";
  smaller.insert(smaller.begin(), result.size() - smaller.size(), 1);
  if (element_count(smaller) == smaller[0] * smaller[1]) return "channel";
  smaller[1] = smaller[1] == 1 ? result[1] : 0;
  return smaller == result ? "pixel" : "other";
}

void add_operands(const Flow& flow, const Node& node, const Shape& result, Facts& facts) {
  const Graph& graph = flow.graph();
  const std::vector<std::string> operands = flow.operands(node);
  facts["operands"] = number(operands.size());
  const Node* producer = flow.producer(operands[0]);
  facts["producer"] = {producer != nullptr ? producer->op : "none"};
  for (const int reader : flow.readers(node.outputs[0])) {
    facts["consumer"].emplace_back(graph.nodes[reader].op);
  }
  if (facts["consumer"].empty()) facts["consumer"] = {"none"};
  if (graph::is_any(node, {"Add", "Sub", "Mul", "Div", "Pow", "PRelu", "Max", "Min"})) {
    const auto smaller = [&](const auto& a, const auto& b) {
      return flow.elements(a) < flow.elements(b);
    };
    const std::string& smallest = *std::ranges::min_element(node.inputs, smaller);
    facts["broadcast"] = {broadcast_kind(graph.types.at(smallest).shape, result)};
    facts["value"] = constant_fact(graph, node, 1, {});
  }
  if (node.is("Clip")) {
    facts["min"] = constant_fact(graph, node, 1, {});
    facts["max"] = constant_fact(graph, node, 2, {});
  }
  if (node.is("Pad")) {
    facts["pads"] = constant_fact(graph, node, 1, {});
    facts["value"] = constant_fact(graph, node, 2, {0.0});
  }
  if (node.is("Slice")) facts["steps"] = constant_fact(graph, node, 4, {1.0});
}

}  // namespace

Facts shape_facts(const Shape& shape) {
  const auto size = [&](std::size_t axis) { return number(axis < shape.size() ? shape[axis] : 1); };
  return {{"rank", number(shape.size())},
          {"n", size(0)},
          {"c", size(1)},
          {"h", size(2)},
          {"w", size(3)}};
}

Facts blank_node_facts() {
  Facts facts = shape_facts({});
  facts.insert(attribute_defaults().begin(), attribute_defaults().end());
  for (const char* name :
       {"attention", "axis",  "broadcast", "consumer", "depthwise", "dilation", "shape",
        "kernel",    "max",   "min",       "operands", "out",       "out_rank", "pads",
        "producer",  "steps", "stride",    "swish",    "trans_a",   "value",    "weights"}) {
    facts[name] = {};
  }
  return facts;
}

Facts node_facts(const Flow& flow, const Node& node, bool in_attention) {
  const Graph& graph = flow.graph();
  const Shape& input = graph.types.at(flow.operands(node).at(0)).shape;
  const Shape& result = graph.types.at(node.outputs[0]).shape;
  Facts facts = shape_facts(input);
  facts.merge(blank_node_facts());
  facts["shape"] = numbers(input);
  facts["out"] = numbers(result);
  facts["out_rank"] = number(result.size());
  facts["attention"] = number(in_attention);
  facts["swish"] = number(flow.in_swish(node));
  for (const std::int64_t axis : axes_of(graph, node, std::ssize(input))) {
    facts["axis"].emplace_back(static_cast<double>(axis < 0 ? axis + std::ssize(input) : axis));
  }
  add_attributes(node, facts);
  add_window(graph, node, input, facts);
  add_operands(flow, node, result, facts);
  return facts;
}

std::vector<bool> attention_nodes(const Flow& flow) {
  const std::vector<Node>& nodes = flow.graph().nodes;
  const auto is_product = [&](const Node& node) {
    return node.is("MatMul") && flow.operands(node).size() == 2;
  };
  const auto belongs = [&](const Node& node) {
    const bool scales = graph::is_any(node, {"Mul", "Div"}) && flow.operands(node).size() == 1;
    const Node* reader = flow.only_reader(node.outputs[0]);
    const bool biases = node.is("Add") && reader != nullptr && reader->is("Softmax");
    return scales || biases || is_product(node) ||
           graph::is_any(node, {"Reshape", "Softmax", "Split", "Transpose"});
  };
  std::vector<bool> found(nodes.size());
  std::vector<bool> seen(nodes.size());
  for (int start = 0; start < std::ssize(nodes); ++start) {
    if (seen[start] || !nodes[start].is("Softmax")) continue;
    std::vector<int> block;
    const auto visit = [&](int index) {
      if (index < 0 || seen[index] || !belongs(nodes[index])) return;
      seen[index] = true;
      block.push_back(index);
    };
    visit(start);
    int products = 0;
    for (std::size_t next = 0; next != block.size();) {
      const Node& node = nodes[block[next++]];
      products += is_product(node) ? 1 : 0;
      for (const std::string& value : node.inputs) visit(flow.writer(value));
      for (const std::string& value : node.outputs) {
        std::ranges::for_each(flow.readers(value), visit);
      }
    }
    for (const int index : block) found[index] = products >= 2;
  }
  return found;
}

}  // namespace amble::compiler

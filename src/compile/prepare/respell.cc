#include "compile/prepare/respell.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/element.h"
#include "compile/flow.h"
#include "compile/prepare/implied_clamps.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

using Name = std::optional<std::string>;

// Wide enough for a constant that was stored as float16.
bool close_to(std::optional<double> value, double wanted) {
  return value && std::abs(*value - wanted) <= 3e-4 * std::abs(wanted);
}

bool does_nothing(const Flow& flow, const Node& node) {
  if (!node.is("Dropout")) return node.is("Identity");
  const Tensor* training = node.has_input(2) ? flow.graph().constant(node.inputs[2]) : nullptr;
  if (node.has_input(2) && (training == nullptr || to_integers(*training) != Shape{0})) {
    return false;
  }
  const std::string& mask = node.outputs.back();
  return node.outputs.size() == 1 || (flow.readers(mask).empty() && !flow.is_output(mask));
}

void bypass_idle_nodes(Graph& graph, const GivenScales& given) {
  const Graph before = graph;
  const Flow flow(before);
  const std::vector<bool> in_body = leads_to_layer(flow);
  std::map<std::string, std::string> names;
  graph.nodes.clear();
  for (std::size_t index = 0; index < before.nodes.size(); ++index) {
    const Node& node = before.nodes[index];
    const std::string& value = node.outputs[0];
    const bool needed = flow.is_output(value) || given.activations.contains(value);
    if (needed || !in_body[index] || !does_nothing(flow, node)) {
      graph.nodes.push_back(node);
      continue;
    }
    const std::string& origin = node.inputs[0];
    names[value] = names.contains(origin) ? names.at(origin) : origin;
    graph.types.erase(value);
  }
  if (!names.empty()) graph::rename_values(graph, names);
}

// Whether a quantizer may have dropped an activation that came after the node.
bool may_hide_clamp(const Flow& flow, const Node& node, bool in_body) {
  if (node.is("Identity")) {
    const Node* origin = flow.producer(node.inputs[0]);
    return origin != nullptr && !origin->is("Identity") && may_hide_clamp(flow, *origin, in_body);
  }
  if (flow.multiply_adds(node) > 0) return is_layer(flow, node);
  return in_body &&
         (graph::is_any(node, {"Add", "Sub", "Sum"}) || node.op.ends_with("Normalization"));
}

// The float graph has none of the model's scales, so it needs every activation that one implied.
void add_implied_activations(Graph& graph, GivenScales& given) {
  const std::vector<bool> in_body = leads_to_layer(Flow(graph));
  Scales& scales = given.activations;
  const auto implied = [&](const Flow& flow, int index) {
    const Node& node = flow.graph().nodes[index];
    const bool clamped_before = node.is("Identity") && scales.contains(node.inputs[0]);
    if (clamped_before || !may_hide_clamp(flow, node, in_body[index])) return Clamp::none;
    return close_to(scales.at(node.outputs[0]).range().high, 6) ? Clamp::relu6 : Clamp::relu;
  };
  for (const auto& [value, unclamped] : restore_clamps(graph, scales, implied)) {
    scales[unclamped] = scales.at(value);
  }
}

// Each rule looks back from one node, and returns another that computes the same value, if it can.
// What only the old node read is removed afterwards.
class Speller {
 public:
  Speller(const Graph& before, Graph& graph, GivenScales& given)
      : flow_(before), graph_(graph), given_(given), names_(before) {}

  void run() {
    const std::vector<bool> in_body = leads_to_layer(flow_);
    graph_.nodes.clear();
    for (std::size_t index = 0; index < in_body.size(); ++index) {
      const Node& node = flow_.graph().nodes[index];
      Rewrite rewrite = is_plain(node) ? dense_layer(node) : std::nullopt;
      if (!rewrite && is_plain(node) && in_body[index]) rewrite = first_rewrite(node);
      graph_.nodes.push_back(rewrite.value_or(node));
    }
    graph::remove_unused(graph_);
  }

 private:
  using Rewrite = std::optional<Node>;

  Rewrite first_rewrite(const Node& node) {
    for (const auto rule :
         {&Speller::explicit_pads, &Speller::global_pool, &Speller::flatten, &Speller::hard_swish,
          &Speller::hard_sigmoid, &Speller::layer_normalization, &Speller::product_for_quotient,
          &Speller::plain_arithmetic, &Speller::half_pixel}) {
      if (Rewrite rewrite = (this->*rule)(node)) return rewrite;
    }
    return std::nullopt;
  }

  bool is_plain(const Node& node) const {
    const auto fixed = [&](const std::string& value) {
      return flow_.graph().fixed_type(value) != nullptr;
    };
    return node.outputs.size() == 1 && fixed(node.outputs[0]) &&
           std::ranges::all_of(node.reads(), fixed) &&
           flow_.graph().types.at(node.outputs[0]).type == ElementType::float32;
  }

  const Shape& shape(const std::string& value) const { return flow_.graph().types.at(value).shape; }

  static Node instead_of(const Node& node, const char* op, std::vector<std::string> inputs) {
    return {.op = op, .inputs = std::move(inputs), .outputs = node.outputs, .name = node.name};
  }

  // The node that writes the value, if it has that operator and the value may vanish.
  const Node* inner(const Name& value, std::string_view op) const {
    if (!value || given_.activations.contains(*value)) return nullptr;
    const Node* node = flow_.producer(*value);
    return node != nullptr && node->is(op) && is_plain(*node) ? node : nullptr;
  }

  std::optional<double> scalar(const Node& node, std::size_t input) const {
    const Tensor* value = node.has_input(input) ? graph_.constant(node.inputs[input]) : nullptr;
    if (value == nullptr || flow_.elements(node.inputs[input]) != 1) return std::nullopt;
    return to_doubles(*value)[0];
  }

  // The x of a node that commutes and takes x and that number.
  Name beside(const Node* node, double number) const {
    for (std::size_t i = 0; node != nullptr && i < 2; ++i) {
      if (close_to(scalar(*node, i), number)) return node->inputs[1 - i];
    }
    return std::nullopt;
  }

  std::string constant_for(const Node& node, const Shape& size, const std::vector<double>& values) {
    std::string name = names_.fresh(node.outputs[0] + "_factor");
    graph_.set_constant(name, make_tensor(ElementType::float32, size, values));
    return name;
  }

  // The axes of a ReduceMean, sorted and never negative.
  Shape mean_axes(const Node& mean) const {
    const Tensor* given = mean.has_input(1) ? graph_.constant(mean.inputs[1]) : nullptr;
    Shape axes = given != nullptr ? to_integers(*given) : Shape{};
    for (std::int64_t& axis : axes) axis += axis < 0 ? std::ssize(shape(mean.inputs[0])) : 0;
    std::ranges::sort(axes);
    return axes;
  }

  Rewrite dense_layer(const Node& node) const {
    const auto is_dense = [&](const Node* product) {
      return product != nullptr && shape(product->inputs[0]).size() == 2 &&
             graph_.constant(product->inputs[1]) != nullptr &&
             shape(product->inputs[1]).size() == 2 && is_layer(flow_, *product) &&
             graph_.types.at(product->inputs[0]).type == ElementType::float32;
    };
    if (node.is("MatMul") && is_dense(&node)) return instead_of(node, "Gemm", node.inputs);
    for (std::size_t i = 0; node.is("Add") && i < 2; ++i) {
      const Node* product = inner(node.inputs[i], "MatMul");
      const Tensor* bias = graph_.constant(node.inputs[1 - i]);
      if (!is_dense(product) || flow_.only_reader(node.inputs[i]) == nullptr) continue;
      if (bias == nullptr || bias->shape != Shape{shape(node.inputs[i])[1]}) continue;
      return instead_of(node, "Gemm", {product->inputs[0], product->inputs[1], node.inputs[1 - i]});
    }
    return std::nullopt;
  }

  Rewrite explicit_pads(const Node& node) {
    const auto mode = node.attribute<std::string>("auto_pad", "NOTSET");
    if (mode == "NOTSET" || !graph::is_any(node, {"Conv", "MaxPool", "AveragePool"})) {
      return std::nullopt;
    }
    if (node.attribute<std::int64_t>("ceil_mode", 0) != 0) return std::nullopt;
    const Shape& input = shape(node.inputs[0]);
    const Shape& output = shape(node.outputs[0]);
    Shape kernel =
        node.is("Conv") ? shape(node.inputs[1]) : node.attribute("kernel_shape", Shape{});
    if (node.is("Conv") && kernel.size() > 2) kernel.erase(kernel.begin(), kernel.begin() + 2);
    const std::size_t axes = kernel.size();
    const Shape strides = node.attribute("strides", Shape(axes, 1));
    if (input.size() != axes + 2 || strides.size() != axes) return std::nullopt;
    if (node.attribute("dilations", Shape(axes, 1)) != Shape(axes, 1)) return std::nullopt;
    Shape pads(2 * axes);
    for (std::size_t i = 0; mode.starts_with("SAME") && i < axes; ++i) {
      const std::int64_t total = (output[i + 2] - 1) * strides[i] + kernel[i] - input[i + 2];
      // Runtimes differ on where the windows lie when they skip more of the edge than this.
      if (total < -1) return std::nullopt;
      if (total < 0) continue;
      pads[i] = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
      pads[i + axes] = total - pads[i];
    }
    Node padded = node;
    padded.attributes.erase("auto_pad");
    padded.attributes["pads"] = pads;
    return padded;
  }

  Rewrite global_pool(const Node& node) {
    if (!node.is("ReduceMean") || mean_axes(node) != Shape{2, 3}) return std::nullopt;
    const Shape& input = shape(node.inputs[0]);
    if (input.size() != 4) return std::nullopt;
    Node pool = instead_of(node, "GlobalAveragePool", {node.inputs[0]});
    if (shape(node.outputs[0]).size() == 4) return pool;
    const std::string pooled = names_.fresh(node.outputs[0] + "_pooled");
    graph_.types[pooled] = {ElementType::float32, {input[0], input[1], 1, 1}};
    if (given_.activations.contains(node.outputs[0])) {
      given_.activations[pooled] = given_.activations.at(node.outputs[0]);
    }
    pool.outputs = {pooled};
    graph_.nodes.push_back(std::move(pool));
    return Node{.op = "Flatten", .inputs = {pooled}, .outputs = node.outputs};
  }

  Rewrite flatten(const Node& node) {
    if (!graph::is_any(node, {"Reshape", "Squeeze"})) return std::nullopt;
    const Shape& input = shape(node.inputs[0]);
    const Shape& output = shape(node.outputs[0]);
    if (input.size() <= 2 || output.size() != 2 || input[0] != output[0]) return std::nullopt;
    const Node* reader = flow_.only_reader(node.outputs[0]);
    if (reader == nullptr || !graph::is_any(*reader, {"Gemm", "MatMul"})) return std::nullopt;
    return instead_of(node, "Flatten", {node.inputs[0]});
  }

  // The x of x / 6.
  Name sixth_of(const Node* node) const {
    if (node == nullptr) return std::nullopt;
    if (node->is("Div") && close_to(scalar(*node, 1), 6)) return node->inputs[0];
    return node->is("Mul") ? beside(node, 1.0 / 6) : std::nullopt;
  }

  // The x of Clip(x + 3, 0, 6).
  Name ramp_of(const Name& value) const {
    const Node* clip = inner(value, "Clip");
    if (clip == nullptr || scalar(*clip, 1) != 0 || scalar(*clip, 2) != 6) return std::nullopt;
    return beside(inner(clip->inputs[0], "Add"), 3);
  }

  // The x of a hard sigmoid with the slope of HardSwish's.
  Name gate_of(const std::string& value) const {
    if (const Node* gate = inner(value, "HardSigmoid")) {
      const bool fits = close_to(gate->attribute("alpha", 0.2f), 1.0 / 6) &&
                        gate->attribute("beta", 0.5f) == 0.5f;
      return fits ? Name(gate->inputs[0]) : std::nullopt;
    }
    const Node* quotient = inner(value, "Div");
    return ramp_of(sixth_of(quotient != nullptr ? quotient : inner(value, "Mul")));
  }

  Rewrite hard_swish(const Node& node) {
    const Node* scaled = inner(sixth_of(&node), "Mul");
    const Node& product = scaled != nullptr ? *scaled : node;
    for (std::size_t i = 0; product.is("Mul") && i < 2; ++i) {
      const std::string& x = product.inputs[i];
      const std::string& gate = product.inputs[1 - i];
      if ((scaled != nullptr ? ramp_of(gate) : gate_of(gate)) != x) continue;
      if (shape(x) == shape(node.outputs[0])) return instead_of(node, "HardSwish", {x});
    }
    return std::nullopt;
  }

  Rewrite hard_sigmoid(const Node& node) {
    const Name x = ramp_of(sixth_of(&node));
    if (!x || shape(*x) != shape(node.outputs[0])) return std::nullopt;
    Node gate = instead_of(node, "HardSigmoid", {*x});
    gate.attributes["alpha"] = 1.0f / 6;
    return gate;
  }

  // The x of a mean over the last axis, which stays.
  Name last_mean_of(const std::string& value) const {
    const Node* mean = inner(value, "ReduceMean");
    if (mean == nullptr || shape(value).size() != shape(mean->inputs[0]).size()) return {};
    const bool last = mean_axes(*mean) == Shape{std::ssize(shape(value)) - 1};
    return last ? Name(mean->inputs[0]) : std::nullopt;
  }

  // In pieces, its squares and its variance would each be rounded to 8 bits.
  Rewrite layer_normalization(const Node& node) {
    if (!node.is("Div")) return std::nullopt;
    const Node* centred = inner(node.inputs[0], "Sub");
    const Node* root = inner(node.inputs[1], "Sqrt");
    const Node* sum = root != nullptr ? inner(root->inputs[0], "Add") : nullptr;
    if (centred == nullptr || sum == nullptr) return std::nullopt;
    const std::string& x = centred->inputs[0];
    const Node* square = inner(last_mean_of(sum->inputs[0]), "Pow");
    const std::optional<double> epsilon = scalar(*sum, 1);
    if (square == nullptr || !epsilon || last_mean_of(centred->inputs[1]) != x) return std::nullopt;
    if (square->inputs[0] != node.inputs[0] || scalar(*square, 1) != 2) return std::nullopt;
    if (shape(x) != shape(node.outputs[0])) return std::nullopt;
    const std::int64_t width = shape(x).back();
    const std::string ones = constant_for(node, {width}, std::vector<double>(width, 1));
    Node whole = instead_of(node, "LayerNormalization", {x, ones});
    whole.attributes["axis"] = std::int64_t{-1};  // Some compilers do not know the default.
    whole.attributes["epsilon"] = static_cast<float>(*epsilon);
    return whole;
  }

  Rewrite product_for_quotient(const Node& node) {
    const Tensor* divisor = node.is("Div") ? graph_.constant(node.inputs[1]) : nullptr;
    if (divisor == nullptr) return std::nullopt;
    // Compilers know a Gelu in pieces only by its division.
    const Node* reader = flow_.only_reader(node.outputs[0]);
    if (reader != nullptr && reader->is("Erf")) return std::nullopt;
    std::vector<double> factors = to_doubles(*divisor);
    for (double& factor : factors) {
      if (std::abs(factor) < 1e-30 || std::abs(factor) > 1e30) return std::nullopt;
      factor = 1 / factor;
    }
    return instead_of(node, "Mul", {node.inputs[0], constant_for(node, divisor->shape, factors)});
  }

  // A Sum of two is an Add, and arithmetic broadcasts without an Expand.
  Rewrite plain_arithmetic(const Node& node) {
    if (!graph::is_any(node, {"Add", "Mul", "Sub", "Sum"}) || node.inputs.size() != 2) {
      return std::nullopt;
    }
    Node plain = node;
    if (node.is("Sum")) plain.op = "Add";
    for (std::size_t i = 0; i < 2; ++i) {
      const Node* expand = inner(node.inputs[i], "Expand");
      if (expand == nullptr || shape(plain.inputs[1 - i]) != shape(node.outputs[0])) continue;
      plain.inputs[i] = expand->inputs[0];
    }
    return plain;
  }

  // The two modes differ only where an axis shrinks to one element.
  Rewrite half_pixel(const Node& node) {
    const char* key = "coordinate_transformation_mode";
    if (!node.is("Resize") || node.attribute<std::string>(key, "") != "pytorch_half_pixel") {
      return std::nullopt;
    }
    const auto alike = [](std::int64_t from, std::int64_t to) { return to > 1 || from == 1; };
    if (!std::ranges::equal(shape(node.inputs[0]), shape(node.outputs[0]), alike)) return {};
    Node resize = node;
    resize.attributes.erase(key);
    return resize;
  }

  Flow flow_;
  Graph& graph_;
  GivenScales& given_;
  graph::NameSet names_;
};

}  // namespace

void respell(Graph& graph, GivenScales& given) {
  if (!given.activations.empty()) add_implied_activations(graph, given);
  bypass_idle_nodes(graph, given);
  const Graph before = graph;
  Speller(before, graph, given).run();
}

}  // namespace amble::compiler

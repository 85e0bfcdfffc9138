#include "graph/unfuse.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "graph/onnx_rules.h"
#include "graph/replacement.h"

namespace amble::graph {
namespace {

// Each rule returns the name of its result, or nothing if the node has a form that it does not
// know.
class Unfuser {
 public:
  using Result = std::optional<std::string>;

  Unfuser(const Graph& graph, const Node& node, Replacement& nodes)
      : graph_(graph), node_(node), nodes_(nodes), type_(graph.types.at(node.inputs[0]).type) {}

  Result convolution() {
    Replacement::Attributes attributes = node_.attributes;
    attributes.erase("activation");
    attributes.erase("activation_params");
    std::vector<std::string> inputs = {node_.inputs[0], node_.inputs[1]};
    if (node_.has_input(2)) inputs.push_back(node_.inputs[2]);
    std::string sum = nodes_.add("Conv", inputs, attributes);
    if (node_.has_input(3)) sum = nodes_.add("Add", {sum, node_.inputs[3]});

    const auto activation = node_.attribute<std::string>("activation", "");
    const auto numbers = node_.attribute("activation_params", std::vector<float>{});
    if (activation == "Clip") {
      if (numbers.size() != 2) return std::nullopt;
      return nodes_.clip(sum, type_, numbers[0], numbers[1]);
    }
    Replacement::Attributes parameters;
    if (!numbers.empty()) parameters["alpha"] = numbers[0];
    if (numbers.size() > 1) parameters["beta"] = numbers[1];
    return activated(sum, parameters);
  }

  Result gemm() {
    constexpr std::string_view prefix = "activation_";
    Replacement::Attributes attributes;
    Replacement::Attributes parameters;
    for (const auto& [key, value] : node_.attributes) {
      if (key.starts_with(prefix)) {
        parameters[key.substr(prefix.size())] = value;
      } else if (key != "activation") {
        attributes[key] = value;
      }
    }
    return activated(nodes_.add("Gemm", node_.inputs, attributes), parameters);
  }

  Result matrix_product() {
    const std::string product = nodes_.add("MatMul", {operand(0, "A"), operand(1, "B")});
    return scaled(product, node_.attribute("alpha", 1.0f));
  }

  Result quick_gelu() {
    const std::string& x = node_.inputs[0];
    const std::string gate = nodes_.add("Sigmoid", {scaled(x, node_.attribute("alpha", 1.702f))});
    return nodes_.add("Mul", {x, gate});
  }

  // With a second input, that is a bias to add first.
  Result gelu() {
    const std::string x = node_.has_input(1) ? nodes_.add("Add", node_.inputs) : node_.inputs[0];
    const std::string sign =
        nodes_.add("Erf", {nodes_.add("Div", {x, number(std::numbers::sqrt2)})});
    return scaled(nodes_.add("Mul", {x, nodes_.add("Add", {sign, number(1)})}), 0.5f);
  }

  Result layer_normalization() {
    const std::string& x = node_.inputs[0];
    const std::int64_t rank = std::ssize(graph_.types.at(x).shape);
    const auto first = node_.attribute<std::int64_t>("axis", -1);
    if (first < -rank || first >= rank) return std::nullopt;
    Shape axes(first < 0 ? -first : rank - first);
    std::iota(axes.begin(), axes.end(), rank - std::ssize(axes));
    const std::string centred = nodes_.add("Sub", {x, nodes_.mean(x, axes, true)});
    const std::string variance = nodes_.mean(nodes_.add("Pow", {centred, number(2)}), axes, true);
    const std::string epsilon = number(node_.attribute("epsilon", 1e-5f));
    const std::string deviation = nodes_.add("Sqrt", {nodes_.add("Add", {variance, epsilon})});
    const std::string y =
        nodes_.add("Mul", {nodes_.add("Div", {centred, deviation}), node_.inputs[1]});
    return node_.has_input(2) ? nodes_.add("Add", {y, node_.inputs[2]}) : y;
  }

 private:
  std::string number(double value) { return nodes_.number(type_, value); }

  std::string scaled(const std::string& x, float factor) {
    return factor == 1 ? x : nodes_.add("Mul", {x, number(factor)});
  }

  Result activated(const std::string& x, const Replacement::Attributes& parameters) {
    constexpr std::array<std::string_view, 10> known = {
        "Elu",     "HardSigmoid", "LeakyRelu", "Relu", "Selu",
        "Sigmoid", "Softplus",    "Softsign",  "Tanh", "ThresholdedRelu"};
    const auto activation = node_.attribute<std::string>("activation", "");
    if (activation.empty()) return x;
    if (std::ranges::count(known, activation) == 0) return std::nullopt;
    return nodes_.add(activation, {x}, parameters);
  }

  // An input of a FusedMatMul. "transBatch" moves its first axis behind the other batch axes, and
  // "trans" swaps the two axes of each matrix.
  std::string operand(std::size_t input, const std::string& letter) {
    const std::string& x = node_.inputs[input];
    Shape order(graph_.types.at(x).shape.size());
    if (order.size() < 2) return x;
    std::iota(order.begin(), order.end(), 0);
    if (node_.attribute<std::int64_t>("transBatch" + letter, 0) != 0) {
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (node_.attribute<std::int64_t>("trans" + letter, 0) != 0) {
      std::swap(order[order.size() - 2], order.back());
    }
    return std::ranges::is_sorted(order) ? x : nodes_.add("Transpose", {x}, {{"perm", order}});
  }

  const Graph& graph_;
  const Node& node_;
  Replacement& nodes_;
  ElementType type_;
};

struct Fusion {
  std::string_view op;
  std::size_t required_inputs;
  Unfuser::Result (Unfuser::*rule)();
};

constexpr std::array<Fusion, 7> fusions = {{
    {"BiasGelu", 2, &Unfuser::gelu},
    {"FusedConv", 2, &Unfuser::convolution},
    {"FusedGemm", 2, &Unfuser::gemm},
    {"FusedMatMul", 2, &Unfuser::matrix_product},
    {"Gelu", 1, &Unfuser::gelu},
    {"LayerNormalization", 2, &Unfuser::layer_normalization},
    {"QuickGelu", 1, &Unfuser::quick_gelu},
}};

}  // namespace

std::vector<Node> unfused(const Graph& graph, const Node& node, NameSet& names) {
  if (node.domain != runtime_domain || node.outputs.size() != 1) return {};
  const auto fusion = std::ranges::find(fusions, node.op, &Fusion::op);
  if (fusion == fusions.end()) return {};
  for (std::size_t input = 0; input < fusion->required_inputs; ++input) {
    if (!node.has_input(input) || !graph.types.contains(node.inputs[input])) return {};
  }
  Replacement replacement(node, graph.opsets.at(""), names);
  Unfuser unfuser(graph, node, replacement);
  const Unfuser::Result result = (unfuser.*fusion->rule)();
  if (!result) return {};
  replacement.set_output(0, *result);
  std::vector<Node> nodes = replacement.finish();
  // ONNX's checker passed over the attributes while they were those of a foreign operator.
  check_nodes(nodes, graph.opsets.at(""));
  return nodes;
}

}  // namespace amble::graph

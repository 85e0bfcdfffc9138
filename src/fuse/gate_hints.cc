#include "fuse/gate_hints.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "base/element.h"
#include "base/shape.h"
#include "graph/operators.h"
#include "kernels/instruction_set.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using graph::Node;
using host::GateHint;

// A node whose result is at least min(input, limit) - slack.
struct Link {
  std::string input;
  float limit = INFINITY;
  float slack = 0;
};

class HintFinder {
 public:
  HintFinder(const Graph& graph, const std::vector<std::string>& outputs)
      : graph_(graph), outputs_(outputs) {
    for (const Node& node : graph.nodes) {
      if (!node.outputs.empty()) producers_[node.outputs[0]] = &node;
    }
  }

  std::optional<GateHint> hint_from(const std::string& output) const {
    GateHint hint = {.maxima = output, .added = false};
    std::string value = output;
    while (const std::optional<Link> link = link_to(value)) value = follow(*link, hint);

    const Node* reduction = producer(value);
    if (reduction == nullptr || !graph::is_any(*reduction, {"ReduceMax", "ReduceSum"})) return {};
    const std::optional<int> axis = only_reduced_axis(*reduction);
    if (!axis) return std::nullopt;
    hint.axis = *axis;
    value = reduction->inputs[0];
    if (is_never_negative(value) && reduction->is("ReduceSum")) {
      hint.kind = GateHint::Kind::sum;
    } else if (reduction->is("ReduceSum")) {
      return std::nullopt;
    }

    while (std::ranges::count(outputs_, value) == 0) {
      const Node* node = producer(value);
      if (const std::optional<Link> link = link_to(value)) {
        value = follow(*link, hint);
      } else if (node != nullptr && node->is("Sigmoid") && !hint.of_sigmoids) {
        hint.of_sigmoids = true;
        value = node->inputs[0];
      } else {
        return std::nullopt;
      }
    }
    hint.tensor = value;
    return hint;
  }

 private:
  const Node* producer(const std::string& value) const {
    const auto found = producers_.find(value);
    return found != producers_.end() ? found->second : nullptr;
  }

  // A sigmoid's slope is below 1, so slack in front of it counts for no more than slack behind it.
  static std::string follow(const Link& link, GateHint& hint) {
    const float limit =
        hint.of_sigmoids ? kernels::evaluate(kernels::Op::sigmoid, link.limit) : link.limit;
    hint.limit = std::min(hint.limit, limit);
    hint.slack += link.slack;
    return link.input;
  }

  // The node's input, if that is one constant number, or `absent` if the node does not have it.
  std::optional<float> number(const Node& node, std::size_t input, float absent) const {
    if (!node.has_input(input)) return absent;
    const Tensor* constant = graph_.constant(node.inputs[input]);
    if (constant == nullptr || element_count(constant->shape) != 1) return std::nullopt;
    return static_cast<float>(to_doubles(*constant)[0]);
  }

  std::optional<Link> rounding_link(const Node& dequantize) const {
    const Node* quantize = producer(dequantize.inputs[0]);
    const graph::ValueType* codes = graph_.fixed_type(dequantize.inputs[0]);
    if (quantize == nullptr || !quantize->is("QuantizeLinear") || codes == nullptr) return {};
    const std::optional<float> step = number(dequantize, 1, 1);
    const std::optional<float> zero = number(dequantize, 2, 0);
    const bool same_scale = step == number(*quantize, 1, 1) && zero == number(*quantize, 2, 0);
    if (!step || !zero || !same_scale || !(*step > 0)) return std::nullopt;
    const auto highest = static_cast<float>(code_range(codes->type).highest);
    return Link{quantize->inputs[0], (highest - *zero) * *step, *step / 2};
  }

  std::optional<Link> link_to(const std::string& value) const {
    const Node* node = producer(value);
    if (node == nullptr) return std::nullopt;
    if (graph::is_any(*node, {"Identity", "Relu"})) return Link{node->inputs[0]};
    if (node->is("DequantizeLinear")) return rounding_link(*node);
    std::optional<float> limit;
    if (node->is("Clip")) limit = number(*node, 2, INFINITY);
    if (node->is("Min") && node->inputs.size() == 2) limit = number(*node, 1, INFINITY);
    if (!limit || !(*limit >= 0)) return std::nullopt;
    return Link{node->inputs[0], *limit};
  }

  bool is_never_negative(std::string value) const {
    for (const Node* node = producer(value); node != nullptr; node = producer(value)) {
      if (graph::is_any(*node, {"Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax"})) return true;
      const std::optional<Link> link = link_to(value);
      if (!link || link->limit < 0) return false;
      value = link->input;
    }
    return false;
  }

  // The shapes tell, whichever way the node states its axes.
  std::optional<int> only_reduced_axis(const Node& reduction) const {
    const graph::ValueType* before = graph_.fixed_type(reduction.inputs[0]);
    const graph::ValueType* after = graph_.fixed_type(reduction.outputs[0]);
    if (before == nullptr || after == nullptr || !is_floating(before->type)) return std::nullopt;
    for (int axis = 1; axis < std::ssize(before->shape); ++axis) {
      Shape reduced = before->shape;
      reduced[axis] = 1;
      if (reduced == after->shape && reduced != before->shape) return axis;
    }
    return std::nullopt;
  }

  const Graph& graph_;
  const std::vector<std::string>& outputs_;
  std::map<std::string, const Node*> producers_;
};

}  // namespace

std::vector<GateHint> find_gate_hints(const Graph& graph, const std::vector<std::string>& outputs) {
  const HintFinder finder(graph, outputs);
  std::vector<GateHint> hints;
  for (const std::string& output : outputs) {
    if (std::optional<GateHint> hint = finder.hint_from(output)) hints.push_back(std::move(*hint));
  }
  return hints;
}

}  // namespace amble::fuse

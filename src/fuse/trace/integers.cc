#include "fuse/trace/integers.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <unordered_map>

#include "base/element.h"
#include "base/shape.h"
#include "graph/operators.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using graph::is_any;
using graph::Node;

constexpr double largest_exact = 1 << 24;
// Larger constants of a floating type are weights, which are not worth reading through.
constexpr std::size_t most_float_bytes = 1 << 16;

struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  double magnitude() const { return std::max(-low, high); }
  bool within(Bounds outer) const { return low >= outer.low && high <= outer.high; }
};

Bounds hull(Bounds a, Bounds b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Bounds product(Bounds a, Bounds b) {
  if (std::isinf(a.magnitude()) || std::isinf(b.magnitude())) return {};
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Bounds bounds_of_type(ElementType type) {
  if (type == ElementType::boolean) return {0, 1};
  return {code_range(type).lowest, code_range(type).highest};
}

// Whether the node's result can be larger than all of its operands.
bool accumulates(const Node& node) {
  if (node.op.starts_with("Reduce")) return !graph::selects(node);
  return graph::is_product(node) || is_any(node, {"Add", "CumSum", "Mul", "Pow", "PRelu", "Sub"});
}

class HazardFinder {
 public:
  explicit HazardFinder(const Graph& graph)
      : graph_(graph), outputs_(graph.outputs.begin(), graph.outputs.end()) {}

  std::map<const Node*, IntegerHazard> run() {
    for (const Node& node : graph_.nodes) {
      for (std::size_t output = 0; output < node.outputs.size(); ++output) {
        if (graph_.types.contains(node.outputs[output])) visit(node, output);
      }
    }
    return hazards_;
  }

 private:
  struct Facts {
    Bounds bounds;
    bool rounded = false;  // It is an integer that a float may hold only roughly.
  };

  void visit(const Node& node, std::size_t output) {
    const std::string& name = node.outputs[output];
    const ElementType type = graph_.types.at(name).type;
    const Bounds exact = result_bounds(node, output);
    if (is_floating(type)) {
      facts_[name] = {exact};
      return;
    }
    const bool overflows = !exact.within(bounds_of_type(type));
    const Bounds bounds = overflows ? bounds_of_type(type) : exact;
    const bool reads_rounded = std::ranges::any_of(
        node.reads(), [&](const std::string& value) { return facts_of(value).rounded; });
    const bool grows = accumulates(node) && exact.magnitude() > largest_exact;
    const bool casts = is_any(node, {"Cast", "CastLike"});
    // A cast of a value that is exact as a float stays so, however large that value is.
    const bool from_float = casts && !reads_rounded;
    const bool passes_on = graph::moves(node) || is_any(node, {"Abs", "Div", "Mod", "Neg"});
    const bool rounded =
        bounds.magnitude() > largest_exact && !from_float && (reads_rounded || !passes_on);
    facts_[name] = {bounds, rounded};
    if (type == ElementType::boolean && !node.is("Equal")) return;

    const bool needs_all_digits = (casts && overflows) || is_any(node, {"Div", "Equal", "Mod"});
    if (grows || (reads_rounded && needs_all_digits) || (rounded && outputs_.contains(name))) {
      hazards_[&node] = IntegerHazard::inexact;
    } else if (overflows && element_size(type) <= 2 &&
               (accumulates(node) || casts || is_any(node, {"Abs", "Div", "Neg"}))) {
      hazards_[&node] = IntegerHazard::wraps;
    }
  }

  // For an input or a constant, they are worked out on first use.
  const Facts& facts_of(const std::string& name) {
    const auto [entry, is_new] = facts_.try_emplace(name);
    Facts& facts = entry->second;
    if (!is_new || !graph_.types.contains(name)) return facts;
    const ElementType type = graph_.types.at(name).type;
    facts.bounds = bounds_of_type(type);
    const Tensor* constant = graph_.constant(name);
    if (constant != nullptr && !constant->bytes.empty() &&
        (!is_floating(type) || constant->bytes.size() <= most_float_bytes)) {
      const auto [low, high] = std::ranges::minmax(to_doubles(*constant));
      if (low <= high) facts.bounds = {low, high};
    }
    facts.rounded = !is_floating(type) && facts.bounds.magnitude() > largest_exact;
    return facts;
  }

  Bounds input(const Node& node, std::size_t index) {
    return node.has_input(index) ? facts_of(node.inputs[index]).bounds : Bounds{};
  }

  // How many elements the node's first input has, which no index and no count of terms passes.
  double input_count(const Node& node) const {
    const graph::ValueType* type = graph_.fixed_type(node.inputs[0]);
    return type != nullptr ? static_cast<double>(element_count(type->shape)) : HUGE_VAL;
  }

  double axis_length(const Node& node, std::int64_t default_axis) const {
    const graph::ValueType* type = graph_.fixed_type(node.inputs[0]);
    if (type == nullptr) return HUGE_VAL;
    std::int64_t axis = node.attribute("axis", default_axis);
    if (axis < 0) axis += std::ssize(type->shape);
    if (axis < 0 || axis >= std::ssize(type->shape)) return HUGE_VAL;
    return static_cast<double>(type->shape[axis]);
  }

  Bounds quotient(const Node& node) {
    const Bounds x = input(node, 0);
    const Bounds divisor = input(node, 1);
    if (divisor.low > 0) return product(x, {0, 1 / divisor.low});
    const auto type = graph_.types.find(node.outputs[0]);
    return is_floating(type->second.type) ? Bounds{} : Bounds{-x.magnitude(), x.magnitude()};
  }

  // Before any wrapping. An operator that is not listed may give anything.
  Bounds result_bounds(const Node& node, std::size_t output) {
    if (is_any(node, {"ArgMax", "ArgMin"})) return {0, axis_length(node, 0) - 1};
    if (node.is("TopK") && output == 1) return {0, axis_length(node, -1) - 1};
    if (output > 0 && !node.is("Split")) return {};
    const Bounds a = input(node, 0);
    if (graph::selects(node) ||
        is_any(node, {"Cast", "CastLike", "GatherElements", "GatherND", "TopK"})) {
      // A cast to an integer moves a value towards 0.
      return {std::floor(a.low), std::ceil(a.high)};
    }
    if (is_any(node, {"Concat", "Max", "Min", "Where"})) {
      Bounds all = input(node, 1 % node.inputs.size());
      for (std::size_t i = node.is("Where") ? 1 : 0; i < node.inputs.size(); ++i) {
        all = hull(all, input(node, i));
      }
      return all;
    }
    if (is_any(node, {"Ceil", "Floor", "Round"})) return {std::floor(a.low), std::ceil(a.high)};
    if (is_any(node, {"Sigmoid", "Softmax"})) return {0, 1};
    if (is_any(node, {"Abs", "Relu"})) return {0, a.magnitude()};
    if (node.is("Neg")) return {-a.high, -a.low};
    if (is_any(node, {"CumSum", "ReduceSum"})) return product(a, {0, input_count(node)});
    const Bounds b = input(node, 1);
    if (node.is("Add")) return {a.low + b.low, a.high + b.high};
    if (node.is("Sub")) return {a.low - b.high, a.high - b.low};
    if (node.is("Mul")) return product(a, b);
    if (node.is("Div")) return quotient(node);
    if (node.is("Mod")) return {-b.magnitude(), b.magnitude()};
    if (node.is("Clip") && node.has_input(1) && node.has_input(2)) return hull(b, input(node, 2));
    return {};
  }

  const Graph& graph_;
  std::set<std::string> outputs_;
  std::unordered_map<std::string, Facts> facts_;
  std::map<const Node*, IntegerHazard> hazards_;
};

}  // namespace

std::map<const Node*, IntegerHazard> find_integer_hazards(const Graph& graph) {
  return HazardFinder(graph).run();
}

}  // namespace amble::fuse

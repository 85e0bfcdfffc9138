#include "graph/activations.h"

#include <algorithm>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/operators.h"
#include "graph/session.h"

namespace amble::graph {
namespace {

// Input i is filled with this plus i, which a float holds exactly and a constant hardly ever is.
constexpr float first_tag = 7'654'321;

// Where the elements of some values arrive, after any nodes that only move them.
struct Arrivals {
  std::set<std::size_t> nodes;   // The nodes of one operator that read them.
  std::set<std::string> others;  // The values that hold some, and are needed for anything else.
};

Arrivals arrivals_of(const Graph& graph, const std::vector<std::string>& values,
                     std::string_view op) {
  std::set<std::string> moved(values.begin(), values.end());
  const auto only_moves_them = [&](const Node& node) {
    bool follows = moves(node);
    for (std::size_t i = 0; follows && i < node.inputs.size(); ++i) {
      const std::string& name = node.inputs[i];
      const bool is_data = i == 0 || node.is("Concat");
      follows =
          name.empty() || graph.constant(name) != nullptr || (is_data && moved.contains(name));
    }
    return follows;
  };
  Arrivals arrivals;
  const auto add_other = [&](const std::string& name) {
    if (moved.contains(name)) arrivals.others.insert(name);
  };
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (only_moves_them(node)) {
      moved.insert(node.outputs.begin(), node.outputs.end());
    } else if (node.is(op) && moved.contains(node.inputs[0])) {
      arrivals.nodes.insert(i);
    } else {
      std::ranges::for_each(node.reads(), add_other);
    }
  }
  std::ranges::for_each(graph.outputs, add_other);
  return arrivals;
}

// For each of `ends`, those of `values` that it has elements of. "" stands for a constant.
std::map<std::string, std::set<std::string>> origins(const Graph& graph,
                                                     const std::vector<std::string>& values,
                                                     const std::set<std::string>& ends) {
  if (ends.empty()) return {};
  const Graph moving = cut_graph(graph, values, {ends.begin(), ends.end()});
  std::vector<Tensor> tags;
  for (const std::string& name : moving.inputs) {
    const Shape& shape = moving.types.at(name).shape;
    Tensor tensor{name, ElementType::float32, shape};
    tensor.bytes.resize(element_count(shape) * sizeof(float));
    std::ranges::fill(elements<float>(tensor), first_tag + tags.size());
    tags.push_back(std::move(tensor));
  }
  std::vector<Tensor> results;
  Session(moving, {.optimize = false}).run(tags, results);
  std::map<std::string, std::set<std::string>> found;
  for (std::size_t i = 0; i < results.size(); ++i) {
    float previous = 0;
    for (const float value : elements<float>(results[i])) {
      const float tag = value - first_tag;
      const bool is_tag = tag >= 0 && tag < tags.size();
      if (is_tag && value == previous) continue;
      found[moving.outputs[i]].insert(is_tag ? tags[static_cast<std::size_t>(tag)].name : "");
      previous = value;
    }
  }
  return found;
}

const Node* producer_of(const Graph& graph, const std::string& value) {
  const auto found = std::ranges::find_if(
      graph.nodes, [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; });
  return found == graph.nodes.end() ? nullptr : &*found;
}

}  // namespace

std::optional<LastActivation> last_activation(const Graph& graph, const std::string& value) {
  constexpr float silu_floor = -0.2785f;
  constexpr float hard_swish_floor = -0.375f;
  const Node* node = producer_of(graph, value);
  if (node == nullptr) return std::nullopt;
  if (node->is("Sigmoid") || node->is("Softmax")) return LastActivation{node->inputs[0]};
  if (node->is("Relu")) return LastActivation{node->inputs[0], 0.0f};
  if (node->is("HardSwish")) return LastActivation{node->inputs[0], hard_swish_floor};
  for (std::size_t side = 0; node->is("Mul") && side < 2; ++side) {
    const Node* gate = producer_of(graph, node->inputs[side]);
    if (gate == nullptr || gate->inputs != std::vector{node->inputs[1 - side]}) continue;
    if (gate->is("Sigmoid")) return LastActivation{gate->inputs[0], silu_floor};
    if (gate->is("HardSigmoid")) return LastActivation{gate->inputs[0], hard_swish_floor};
  }
  return std::nullopt;
}

std::set<std::string> read_only_by(const Graph& graph, const std::vector<std::string>& values,
                                   std::string_view op) {
  const Arrivals arrivals = arrivals_of(graph, values, op);
  if (arrivals.nodes.empty()) return {};
  std::set<std::string> found(values.begin(), values.end());
  for (const auto& [end, parts] : origins(graph, values, arrivals.others)) {
    for (const std::string& part : parts) found.erase(part);
  }
  return found;
}

ActivatedInputs activated_inputs(const Graph& tail, std::string_view op) {
  const auto is_float = [&](const std::string& name) {
    return tail.types.at(name).type == ElementType::float32;
  };
  if (!std::ranges::all_of(tail.inputs, is_float)) return {};
  const Arrivals arrivals = arrivals_of(tail, tail.inputs, op);
  if (arrivals.nodes.empty()) return {};
  ActivatedInputs result{{tail.inputs.begin(), tail.inputs.end()}, arrivals.nodes};
  std::set<std::string> ends = arrivals.others;
  for (const std::size_t node : result.nodes) ends.insert(tail.nodes[node].inputs[0]);
  auto inputs_of = origins(tail, tail.inputs, ends);
  const auto rule_out = [&](const std::string& value) {
    for (const std::string& input : inputs_of[value]) result.inputs.erase(input);
  };
  std::ranges::for_each(arrivals.others, rule_out);
  // A node that must stay for one of its inputs stays for all of them.
  const auto must_stay = [&](std::size_t node) {
    const std::string& value = tail.nodes[node].inputs[0];
    if (std::ranges::includes(result.inputs, inputs_of[value])) return false;
    rule_out(value);
    return true;
  };
  while (std::erase_if(result.nodes, must_stay) > 0) {
  }
  return result;
}

void drop_sigmoids(Graph& tail, const std::set<std::string>& done) {
  const ActivatedInputs sigmoids = activated_inputs(tail, "Sigmoid");
  for (const std::size_t node : sigmoids.nodes) tail.nodes[node].op = "Identity";
  NameSet names(tail);
  for (const std::string& input : sigmoids.inputs) {
    if (done.contains(input)) continue;
    const std::string output = names.fresh(input + "_sigmoid");
    for (Node& node : tail.nodes) std::ranges::replace(node.inputs, input, output);
    tail.types[output] = tail.types.at(input);
    tail.nodes.insert(tail.nodes.begin(), {"Sigmoid", {input}, {output}});
  }
}

}  // namespace amble::graph

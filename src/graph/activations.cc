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

// The values that hold nothing but moved elements of the inputs, and constants.
std::set<std::string> moved_values(const Graph& tail) {
  std::set<std::string> moved(tail.inputs.begin(), tail.inputs.end());
  for (const Node& node : tail.nodes) {
    if (!moves(node)) continue;
    bool follows = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& name = node.inputs[i];
      const bool is_data = i == 0 || node.is("Concat");
      follows &=
          name.empty() || tail.constant(name) != nullptr || (is_data && moved.contains(name));
    }
    if (follows) moved.insert(node.outputs.begin(), node.outputs.end());
  }
  return moved;
}

// For each of `values`, the inputs that it has elements of. "" stands for a constant.
std::map<std::string, std::set<std::string>> origins(const Graph& tail,
                                                     const std::set<std::string>& values) {
  const Graph moving = cut_graph(tail, tail.inputs, {values.begin(), values.end()});
  std::vector<Tensor> tags;
  for (const std::string& name : moving.inputs) {
    const Shape& shape = moving.types.at(name).shape;
    Tensor tensor{name, ElementType::float32, shape};
    tensor.bytes.resize(element_count(shape) * sizeof(float));
    std::ranges::fill(elements<float>(tensor), first_tag + tags.size());
    tags.push_back(std::move(tensor));
  }
  std::vector<Tensor> results;
  Session(moving).run(tags, results);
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

ActivatedInputs activated_inputs(const Graph& tail, std::string_view op) {
  const auto is_float = [&](const std::string& name) {
    return tail.types.at(name).type == ElementType::float32;
  };
  if (!std::ranges::all_of(tail.inputs, is_float)) return {};
  const std::set<std::string> moved = moved_values(tail);
  ActivatedInputs result{.inputs = {tail.inputs.begin(), tail.inputs.end()}};
  std::set<std::string> read_otherwise(tail.outputs.begin(), tail.outputs.end());
  std::set<std::string> ends;
  for (std::size_t i = 0; i < tail.nodes.size(); ++i) {
    const Node& node = tail.nodes[i];
    if (node.is(op) && moved.contains(node.inputs[0])) {
      result.nodes.insert(i);
      ends.insert(node.inputs[0]);
    } else if (!moved.contains(node.outputs[0])) {
      for (const std::string& name : node.reads()) read_otherwise.insert(name);
    }
  }
  if (result.nodes.empty()) return {};
  std::erase_if(read_otherwise, [&](const std::string& name) { return !moved.contains(name); });
  ends.insert(read_otherwise.begin(), read_otherwise.end());
  auto inputs_of = origins(tail, ends);
  const auto rule_out = [&](const std::string& value) {
    for (const std::string& input : inputs_of[value]) result.inputs.erase(input);
  };
  std::ranges::for_each(read_otherwise, rule_out);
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

#include "compile/quantize/logits.h"

#include <algorithm>

#include "base/element.h"
#include "graph/edit.h"
#include "graph/session.h"

namespace amble::compiler {

// Fills each value with its own number, runs the movements alone, and sees where each arrives.
std::set<std::string> find_logits(const Flow& flow, const std::vector<std::string>& values) {
  const graph::Graph& graph = flow.graph();
  std::set<std::string> moved(values.begin(), values.end());
  std::set<std::string> ends;
  std::set<std::string> other_ends;  // Those that something other than a Sigmoid needs.
  for (const graph::Node& node : graph.nodes) {
    const std::vector<std::string> operands = flow.operands(node);
    const auto is_moved = [&](const std::string& value) { return moved.contains(value); };
    // A constant that a Concat joins in could be mistaken for one of those numbers.
    const bool pure =
        graph::moves(node) && (!node.is("Concat") || operands.size() == node.inputs.size());
    if (pure && !operands.empty() && std::ranges::all_of(operands, is_moved)) {
      moved.insert(node.outputs.begin(), node.outputs.end());
      continue;
    }
    for (const std::string& value : operands) {
      if (is_moved(value)) (node.is("Sigmoid") ? ends : other_ends).insert(value);
    }
  }
  for (const std::string& value : graph.outputs) {
    if (moved.contains(value)) other_ends.insert(value);
  }
  if (ends.empty()) return {};
  std::set<std::string> logits(values.begin(), values.end());
  if (other_ends.empty()) return logits;

  const graph::Graph movements =
      graph::cut_graph(graph, values, {other_ends.begin(), other_ends.end()});
  std::vector<Tensor> inputs;
  for (const std::string& name : movements.inputs) {
    Tensor& input =
        inputs.emplace_back(Tensor{name, ElementType::float32, graph.types.at(name).shape});
    input.bytes.resize(flow.elements(name) * sizeof(float));
    std::ranges::fill(elements<float>(input), static_cast<float>(inputs.size() - 1));
  }
  std::vector<Tensor> outputs;
  graph::Session(movements, {.optimize = false}).run(inputs, outputs);
  std::vector<bool> arrived(inputs.size());
  for (const Tensor& output : outputs) {
    for (const float number : elements<float>(output)) {
      arrived.at(static_cast<std::size_t>(number)) = true;
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (arrived[i]) logits.erase(inputs[i].name);
  }
  return logits;
}

}  // namespace amble::compiler

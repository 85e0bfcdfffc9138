#include "compile/split/parts.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/error.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;

// The values that the stage reads and does not compute. They are in the order in which they are
// computed, so that the tail's inputs are in the order of the device's outputs.
std::vector<std::string> stage_inputs(const Flow& flow, const Partition& partition, int stage,
                                      std::vector<std::string> needed) {
  std::set<std::string> seen;
  std::vector<std::string> inputs;
  for (std::string& value : needed) {
    const int writer = flow.writer(value);
    const bool own = writer >= 0 && partition.stages[writer] == stage;
    if (own || flow.graph().constants.contains(value) || !seen.insert(value).second) continue;
    inputs.push_back(std::move(value));
  }
  std::ranges::stable_sort(inputs, {},
                           [&](const std::string& value) { return flow.writer(value); });
  return inputs;
}

// Takes time in step with the stage's own nodes, where cut_graph would go through the whole graph.
Graph stage_graph(const Flow& flow, const Partition& partition, int stage,
                  const std::vector<int>& nodes) {
  const Graph& graph = flow.graph();
  const auto inside = [&](int index) { return partition.stages[index] == stage; };
  Graph part{.opsets = graph.opsets};
  std::vector<std::string> values;
  for (const int index : nodes) {
    const graph::Node& node = part.nodes.emplace_back(graph.nodes[index]);
    std::ranges::copy(node.reads(), std::back_inserter(values));
    for (const std::string& value : node.outputs) {
      const bool leaves =
          flow.is_output(value) || !std::ranges::all_of(flow.readers(value), inside);
      if (leaves) part.outputs.push_back(value);
    }
  }
  if (stage == partition.last_stage) {
    part.outputs = graph.outputs;
    part.metadata = graph.metadata;
    std::ranges::copy(graph.outputs, std::back_inserter(values));
  }
  part.inputs = stage_inputs(flow, partition, stage, values);
  for (const graph::Node& node : part.nodes) {
    std::ranges::copy(node.outputs, std::back_inserter(values));
  }
  for (const std::string& value : values) {
    if (graph.types.contains(value)) part.types[value] = graph.types.at(value);
    if (graph.constants.contains(value)) part.constants[value] = graph.constants.at(value);
  }
  graph::remove_unused(part);
  return part;
}

std::string stage_name(int stage, int last_stage) {
  if (stage == last_stage) return "tail";
  if (stage == 0) return "preamble";
  if (stage % 2 == 0) return text("host_{}", stage / 2);
  return last_stage == 2 ? "core" : text("core_{}", stage / 2 + 1);
}

}  // namespace

std::vector<Part> split(const Flow& flow, const Partition& partition) {
  std::vector<std::vector<int>> nodes(partition.last_stage + 1);
  for (int index = 0; index < std::ssize(partition.stages); ++index) {
    nodes[partition.stages[index]].push_back(index);
  }
  std::vector<Part> parts;
  for (int stage = 0; stage <= partition.last_stage; ++stage) {
    Graph graph = stage_graph(flow, partition, stage, nodes[stage]);
    if (graph.outputs.empty()) continue;
    parts.push_back({stage_name(stage, partition.last_stage), stage % 2 == 1, std::move(graph)});
  }
  return parts;
}

std::vector<TensorSpec> dense_specs(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<TensorSpec> specs;
  specs.reserve(names.size());
  for (const std::string& name : names) {
    specs.push_back({name, graph.types.at(name).type, graph.types.at(name).shape});
  }
  return specs;
}

void separate_passing_outputs(std::vector<Part>& parts) {
  Graph& tail = parts.back().graph;
  graph::NameSet names(tail);
  for (const Part& part : parts) names.add(part.graph);
  const std::vector<std::string> outputs = tail.outputs;
  const std::set<std::string> is_output(outputs.begin(), outputs.end());
  std::map<std::string, std::string> earlier;
  for (const std::string& value : tail.inputs) {
    if (is_output.contains(value)) earlier[value] = names.fresh(value + passing_suffix);
  }
  for (Part& part : parts) {
    graph::rename_values(part.graph, earlier);
    for (std::size_t i = 0; i < part.inputs.size(); ++i) part.inputs[i].name = part.graph.inputs[i];
    for (std::size_t i = 0; i < part.outputs.size(); ++i) {
      part.outputs[i].name = part.graph.outputs[i];
    }
  }
  tail.outputs = outputs;
  for (const auto& [value, before] : earlier) {
    tail.nodes.push_back({.op = "Identity", .inputs = {before}, .outputs = {value}});
    if (tail.types.contains(before)) tail.types[value] = tail.types[before];
  }
}

}  // namespace amble::compiler

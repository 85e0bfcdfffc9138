#include "compile/parts.h"

#include <algorithm>

#include "base/error.h"
#include "graph/edit.h"

namespace amble {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

Graph stage_graph(const Flow& flow, const Partition& partition, int stage) {
  const Graph& graph = flow.graph();
  const auto inside = [&](int index) { return index >= 0 && partition.stages[index] == stage; };
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (!inside(index)) continue;
    for (const std::string& value : flow.operands(graph.nodes[index])) {
      if (!inside(flow.writer(value))) add_once(inputs, value);
    }
    for (const std::string& value : graph.nodes[index].outputs) {
      if (flow.is_output(value) || !std::ranges::all_of(flow.readers(value), inside))
        outputs.push_back(value);
    }
  }
  if (stage == partition.last_stage) {
    outputs = graph.outputs;
    for (const std::string& value : outputs) {
      if (!inside(flow.writer(value)) && !graph.constants.contains(value)) add_once(inputs, value);
    }
  }
  // In the order of their making, so that the tail takes a device's outputs as it gives them.
  std::ranges::stable_sort(inputs, {},
                           [&](const std::string& value) { return flow.writer(value); });
  Graph part = cut_graph(graph, inputs, outputs);
  if (stage != partition.last_stage) part.metadata.clear();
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
  std::vector<Part> parts;
  for (int stage = 0; stage <= partition.last_stage; ++stage) {
    Graph graph = stage_graph(flow, partition, stage);
    if (graph.outputs.empty()) continue;
    parts.push_back({stage_name(stage, partition.last_stage), stage % 2 == 1, std::move(graph)});
  }
  return parts;
}

void separate_passing_outputs(std::vector<Part>& parts) {
  Graph& tail = parts.back().graph;
  NameSet names(tail);
  for (const Part& part : parts) names.add(part.graph);
  const std::vector<std::string> outputs = tail.outputs;
  std::map<std::string, std::string> earlier;
  for (const std::string& value : tail.inputs) {
    if (std::ranges::count(outputs, value) > 0)
      earlier[value] = names.fresh(value + passing_suffix);
  }
  for (Part& part : parts) {
    rename_values(part.graph, earlier);
    for (std::size_t i = 0; i < part.inputs.size(); ++i) part.inputs[i].name = part.graph.inputs[i];
    for (std::size_t i = 0; i < part.outputs.size(); ++i)
      part.outputs[i].name = part.graph.outputs[i];
  }
  tail.outputs = outputs;
  for (const auto& [value, before] : earlier) {
    tail.nodes.push_back({.op = "Identity", .inputs = {before}, .outputs = {value}});
    if (tail.types.contains(before)) tail.types[value] = tail.types[before];
  }
}

}  // namespace amble

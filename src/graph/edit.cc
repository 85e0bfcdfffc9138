#include "graph/edit.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/element.h"
#include "base/strings.h"
#include "graph/normalise.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"
#include "host/binding/match.h"

namespace amble::graph {
namespace {

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

std::set<std::string> defined_values(const Graph& graph) {
  std::set<std::string> names(graph.inputs.begin(), graph.inputs.end());
  for (const auto& [name, value] : graph.constants) names.insert(name);
  for (const Node& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

template <typename Map>
Map rekeyed(const Map& map, const std::map<std::string, std::string>& names) {
  Map result;
  for (const auto& [name, value] : map) {
    result[names.contains(name) ? names.at(name) : name] = value;
  }
  return result;
}

void widen(Tensor& tensor) {
  if (tensor.type != ElementType::float16) return;
  tensor = make_tensor(ElementType::float32, tensor.shape, to_doubles(tensor));
}

}  // namespace

void NameSet::add(const Graph& graph) {
  names_.merge(defined_values(graph));
}

std::string NameSet::fresh(const std::string& base) {
  if (base.empty() || names_.insert(base).second) return base;
  int& number = last_numbers_.try_emplace(base, 1).first->second;
  while (true) {
    std::string name = text("{}_{}", base, ++number);
    if (names_.insert(name).second) return name;
  }
}

void rename_values(Graph& graph, const std::map<std::string, std::string>& names) {
  const auto rename = [&](std::vector<std::string>& list) {
    for (std::string& name : list) {
      if (const auto found = names.find(name); found != names.end()) name = found->second;
    }
  };
  rename(graph.inputs);
  rename(graph.outputs);
  for (Node& node : graph.nodes) {
    rename(node.inputs);
    rename(node.outputs);
    rename(node.captures);
    rename_in_subgraphs(node, names);
  }
  graph.constants = rekeyed(graph.constants, names);
  graph.types = rekeyed(graph.types, names);
}

void remove_unused(Graph& graph) {
  std::set<std::string> used(graph.outputs.begin(), graph.outputs.end());
  std::set<std::string> domains = {""};
  std::vector<Node> kept;
  bool nested = false;
  for (Node& node : std::views::reverse(graph.nodes)) {
    const auto is_used = [&](const std::string& name) { return used.contains(name); };
    if (std::ranges::none_of(node.outputs, is_used)) continue;
    for (const std::string& name : node.reads()) used.insert(name);
    domains.insert(node.domain);
    nested |= has_subgraphs(node);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.constants, [&](const auto& entry) { return !used.contains(entry.first); });
  const std::set<std::string> defined = defined_values(graph);
  std::erase_if(graph.types, [&](const auto& entry) { return !defined.contains(entry.first); });
  if (nested) return;
  std::erase_if(graph.opsets, [&](const auto& entry) { return !domains.contains(entry.first); });
}

Graph cut_graph(const Graph& graph, const std::vector<std::string>& inputs,
                const std::vector<std::string>& outputs) {
  Graph part = graph;
  part.inputs = inputs;
  part.outputs = outputs;
  // A node may still be needed for another of its outputs.
  const std::set<std::string> given(inputs.begin(), inputs.end());
  NameSet names(graph);
  for (Node& node : part.nodes) {
    for (std::string& name : node.outputs) {
      if (!given.contains(name)) continue;
      const auto type = graph.types.find(name);
      name = names.fresh(name);
      if (type != graph.types.end()) part.types[name] = type->second;
    }
  }
  for (const std::string& name : inputs) part.constants.erase(name);
  remove_unused(part);

  std::set<std::string> read(outputs.begin(), outputs.end());
  for (const Node& node : part.nodes) {
    for (const std::string& name : node.reads()) read.insert(name);
  }
  std::erase_if(part.inputs, [&](const std::string& name) { return !read.contains(name); });
  const std::set<std::string> defined = defined_values(part);
  for (const std::string& name : read) {
    if (defined.contains(name)) continue;
    fail(ErrorCode::invalid_argument,
         "the cut leaves '{}' with nothing to compute it; check the names", name);
  }
  std::erase_if(part.types, [&](const auto& entry) { return !defined.contains(entry.first); });
  return part;
}

std::vector<std::string> bind_inputs(const std::vector<std::string>& inputs,
                                     const std::vector<std::string>& outputs) {
  // The author of a tail states the order by listing its inputs, and may leave their shapes open.
  const Shape any = {-1};
  std::vector<host::NamedShape> wanted;
  std::vector<TensorSpec> offered;
  wanted.reserve(inputs.size());
  offered.reserve(outputs.size());
  for (const std::string& name : inputs) wanted.push_back({name, any});
  for (const std::string& name : outputs) offered.push_back({.name = name, .shape = any});
  std::vector<std::string> feeds;
  feeds.reserve(inputs.size());
  for (const host::Match& match : host::match_tensors(wanted, offered, {.order = true})) {
    feeds.push_back(outputs[match.tensor]);
  }
  return feeds;
}

Graph connected(const Graph& head, const std::vector<std::string>& feeds, Graph tail) {
  ensure(feeds.size() == tail.inputs.size());
  const NameSet taken(head);
  NameSet all = taken;
  all.add(tail);
  std::map<std::string, std::string> names;
  for (const std::string& name : defined_values(tail)) {
    if (taken.contains(name)) names[name] = all.fresh(name);
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const ValueType& wanted = tail.types.at(tail.inputs[i]);
    const auto fed = head.types.find(feeds[i]);
    if (fed != head.types.end() && fed->second != wanted) {
      fail(ErrorCode::bad_model,
           "input '{}' is {}, but '{}', which feeds it, is {}; make them agree", tail.inputs[i],
           wanted.describe(), feeds[i], fed->second.describe());
    }
    names[tail.inputs[i]] = feeds[i];
  }
  rename_values(tail, names);
  return tail;
}

void append_graph(Graph& head, const Graph& tail) {
  const auto opset = [](const Graph& graph) {
    return graph.opsets.contains("") ? graph.opsets.at("") : oldest_opset;
  };
  if (opset(head) < opset(tail)) {
    // Converting drops what no output needs, so the values that the tail reads count as outputs.
    const std::vector<std::string> outputs = head.outputs;
    for (const std::string& name : tail.inputs) {
      if (!has(head.outputs, name)) head.outputs.push_back(name);
    }
    head = normalised(head, opset(tail));
    head.outputs = outputs;
  }
  // Either conversion may have added values.
  const Graph last = connected(head, tail.inputs,
                               opset(tail) < opset(head) ? normalised(tail, opset(head)) : tail);
  head.nodes.insert(head.nodes.end(), last.nodes.begin(), last.nodes.end());
  head.constants.insert(last.constants.begin(), last.constants.end());
  head.types.insert(last.types.begin(), last.types.end());
  head.opsets.insert(last.opsets.begin(), last.opsets.end());
}

Graph join_graphs(const Graph& head, const Graph& tail) {
  // A task names the tail's outputs, so on a clash the head's value gives way.
  Graph joined = head;
  NameSet all(head);
  std::map<std::string, std::string> moved;
  for (const std::string& name : tail.outputs) {
    if (all.contains(name) && !has(tail.inputs, name)) moved[name] = "";
  }
  all.add(tail);
  for (auto& [name, replacement] : moved) replacement = all.fresh(name);
  std::vector<std::string> feeds = bind_inputs(tail.inputs, head.outputs);
  for (std::string& name : feeds) {
    if (moved.contains(name)) name = moved[name];
  }
  rename_values(joined, moved);

  const Graph last = connected(joined, feeds, tail);
  append_graph(joined, last);
  std::erase_if(joined.outputs, [&](const std::string& name) { return has(feeds, name); });
  joined.outputs.insert(joined.outputs.begin(), last.outputs.begin(), last.outputs.end());
  return joined;
}

void widen_floats(Graph& graph) {
  for (auto& [name, type] : graph.types) {
    if (type.type == ElementType::float16) type.type = ElementType::float32;
  }
  for (const auto& [name, value] : std::map(graph.constants)) {
    if (value->type != ElementType::float16) continue;
    Tensor wide = *value;
    widen(wide);
    graph.set_constant(name, std::move(wide));
  }
  for (Node& node : graph.nodes) {
    for (auto& [key, value] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&value)) widen(*tensor);
    }
    if (!node.is("Cast") || !graph.types.contains(node.outputs[0])) continue;
    const ValueType& result = graph.types[node.outputs[0]];
    node.attributes["to"] = std::int64_t{onnx_type_code(result.type)};
    if (!graph.types.contains(node.inputs[0]) || graph.types[node.inputs[0]] != result) continue;
    node.op = "Identity";
    node.attributes.clear();
  }
}

}  // namespace amble::graph

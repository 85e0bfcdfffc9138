#include "compile/repair/layer_groups.h"

#include <algorithm>
#include <set>

#include "base/strings.h"

namespace amble::compiler {

std::vector<LayerNodes> device_layers(const Flow& flow, const Partition& partition) {
  const std::vector<graph::Node>& nodes = flow.graph().nodes;
  std::vector<LayerNodes> layers;
  std::vector<int> layer_of(nodes.size(), -1);
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (!partition.on_device(index)) continue;
    int& layer = layer_of[index];
    for (const std::string& value : nodes[index].inputs) {
      const int writer = flow.writer(value);
      const bool follows = writer >= 0 && partition.stages[writer] == partition.stages[index];
      if (follows && !graph::is_product(nodes[index])) layer = std::max(layer, layer_of[writer]);
    }
    if (layer < 0) {
      layer = static_cast<int>(layers.size());
      layers.emplace_back();
    }
    layers[layer].push_back(index);
  }
  return layers;
}

std::vector<LayerGroup> divide_layers(LayerGroup layers, std::size_t count) {
  count = std::min(count, layers.size());
  std::vector<LayerGroup> groups;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * layers.size() / count;
    groups.push_back(layers.subspan(first, (i + 1) * layers.size() / count - first));
  }
  return groups;
}

std::vector<int> nodes_of(LayerGroup group) {
  std::vector<int> nodes;
  for (const LayerNodes& layer : group) nodes.insert(nodes.end(), layer.begin(), layer.end());
  return nodes;
}

std::vector<int> nodes_with_readers(const Flow& flow, LayerGroup all, LayerGroup group) {
  const std::vector<int> own = nodes_of(group);
  std::set<int> touched(own.begin(), own.end());
  for (const int index : own) {
    for (const std::string& value : flow.graph().nodes[index].outputs) {
      touched.insert(flow.readers(value).begin(), flow.readers(value).end());
    }
  }
  std::vector<int> nodes;
  for (const LayerNodes& layer : all) {
    if (touched.contains(layer.front())) nodes.insert(nodes.end(), layer.begin(), layer.end());
  }
  return nodes;
}

std::string describe_layers(const graph::Graph& graph, LayerGroup group) {
  const std::string first = graph.nodes[group.front().front()].label();
  return group.size() == 1 ? first : first + " to " + graph.nodes[group.back().front()].label();
}

std::string describe_groups(const graph::Graph& graph, std::vector<LayerGroup> groups) {
  std::ranges::sort(groups, {}, &LayerGroup::data);
  std::vector<std::string> names;
  for (auto next = groups.begin(); next != groups.end();) {
    LayerGroup joined = *next++;
    for (; next != groups.end() && next->data() == joined.data() + joined.size(); ++next) {
      joined = {joined.data(), joined.size() + next->size()};
    }
    names.push_back(describe_layers(graph, joined));
  }
  return join(names);
}

bool ends_stage(const Flow& flow, const Partition& partition, const LayerNodes& layer) {
  const auto goes_on = [&](int reader) {
    return partition.stages[reader] == partition.stages[layer[0]] &&
           !std::ranges::binary_search(layer, reader);
  };
  return layer.size() > 1 && std::ranges::none_of(layer, [&](int index) {
           return std::ranges::any_of(flow.readers(flow.graph().nodes[index].outputs[0]), goes_on);
         });
}

}  // namespace amble::compiler

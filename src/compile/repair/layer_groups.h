#pragma once

#include <span>
#include <string>
#include <vector>

#include "compile/split/partition.h"

namespace amble::compiler {

/// The indices of a product's node and of those that follow it up to the next products.
using LayerNodes = std::vector<int>;

/// Layers that follow each other in the graph.
using LayerGroup = std::span<const LayerNodes>;

/// The device's nodes as layers, in the order of the graph.
std::vector<LayerNodes> device_layers(const Flow& flow, const Partition& partition);

/// At most `count` groups of nearly equal length.
std::vector<LayerGroup> divide_layers(LayerGroup layers, std::size_t count);

std::vector<int> nodes_of(LayerGroup group);

/// The group's nodes, and those of the layers that read its results.
std::vector<int> nodes_with_readers(const Flow& flow, LayerGroup all, LayerGroup group);

/// As "Conv 'a'", or "Conv 'a' to Conv 'b'".
std::string describe_layers(const graph::Graph& graph, LayerGroup group);

/// The same for several groups of one list of layers, with neighbours joined.
std::string describe_groups(const graph::Graph& graph, std::vector<LayerGroup> groups);

/// Whether nodes follow the layer's first, and no other layer of their stage reads from them.
bool ends_stage(const Flow& flow, const Partition& partition, const LayerNodes& layer);

}  // namespace amble::compiler

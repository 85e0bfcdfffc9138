#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "amble/hybrid.h"
#include "compile/target/target.h"
#include "graph/graph.h"
#include "graph/onnx_io.h"

namespace amble::hybrid {

/// A sub-model, alone or as a member of a hybrid model.
struct Member {
  /// With every size fixed. In a hybrid model its inputs have the names of the values that feed
  /// them, and its other values have names that no other member's have.
  graph::Graph graph;
  std::optional<std::string> target;  ///< Absent for the host.
  std::optional<MapMode> mode;
  /// The same model with a batch of -1, if it runs on any batch. Its inputs and outputs are those
  /// of `graph`, in order, but may have other names.
  std::optional<graph::Graph> any_batch;
};

/// A member for the host. `read` gives its graph under the options that it is passed.
Member read_member(const std::function<graph::Graph(const graph::ReadOptions&)>& read);

/// A graph whose batch is -1, with that batch fixed.
graph::Graph with_batch(graph::Graph any_batch, std::int64_t batch);

Shape without_batch(const graph::Graph& graph, const std::string& value);

std::vector<Layer> layers_of(const Member& member);

/// The name of the layer that first reads an input, or that writes an output. Empty if none does.
std::string layer_at(const Member& member, std::string value, bool is_input);

/// The member with its target and mode. Throws if the target cannot run it.
Member mapped(Member member, const compiler::Target& target, MapMode mode);

}  // namespace amble::hybrid

namespace amble {

struct OnnxModel::Impl : hybrid::Member {};
struct DeviceModel::Impl : hybrid::Member {};

}  // namespace amble

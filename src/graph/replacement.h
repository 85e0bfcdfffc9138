#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"

namespace amble::graph {

/// Collects the nodes that take the place of one node. Each function appends what it needs, spelled
/// as `opset` requires, and returns the name of the result:
///
///     Replacement nodes(node, opset, names);
///     nodes.set_output(0, nodes.add("Mul", {x, nodes.add("Sigmoid", {x})}));
class Replacement {
 public:
  using Attributes = decltype(Node::attributes);

  /// `replaced` and `names` must outlive it.
  Replacement(const Node& replaced, std::int64_t opset, NameSet& names)
      : replaced_(replaced), opset_(opset), names_(names) {}

  std::string add(std::string op, std::vector<std::string> inputs, Attributes attributes = {});

  std::string number(ElementType type, double value);
  std::string integers(const Shape& values);

  std::string mean(const std::string& x, const Shape& axes, bool keep_axes);
  std::string clip(const std::string& x, ElementType type, float lowest, float highest);

  /// The elements of `x` before `ends`, which has an entry for each axis.
  std::string crop(const std::string& x, const Shape& ends);

  /// Makes `value` the replaced node's output of that index, if it has one. No other new node may
  /// read `value` after this.
  void set_output(std::size_t index, const std::string& value);

  std::vector<Node> finish() { return std::move(nodes_); }

 private:
  const Node& replaced_;
  std::int64_t opset_;
  NameSet& names_;
  std::vector<Node> nodes_;
};

}  // namespace amble::graph

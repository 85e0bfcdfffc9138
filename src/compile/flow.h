#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "graph/operators.h"

namespace amble::compiler {

/// Who writes and who reads each value of a graph, which must outlive it unchanged.
class Flow {
 public:
  explicit Flow(const graph::Graph& graph);

  const graph::Graph& graph() const { return graph_; }

  /// The index of the node that writes the value, or -1.
  int writer(const std::string& value) const;
  const graph::Node* producer(const std::string& value) const;

  /// The indices of the nodes that read the value, each once.
  const std::vector<int>& readers(const std::string& value) const;
  bool is_output(const std::string& value) const { return outputs_.contains(value); }

  /// The node that reads the value, if nothing else needs it. Otherwise null.
  const graph::Node* only_reader(const std::string& value) const;

  /// What the node reads that is not constant.
  std::vector<std::string> operands(const graph::Node& node) const;

  /// 0 for a value whose shape is not known.
  std::int64_t elements(const std::string& value) const;

  /// Those of convolutions and matrix products. Other nodes count as 0.
  double multiply_adds(const graph::Node& node) const;

  /// Whether the node is the Sigmoid or the Mul of x * Sigmoid(x).
  bool in_swish(const graph::Node& node) const;

 private:
  const graph::Graph& graph_;
  std::unordered_map<std::string, int> writers_;
  std::unordered_map<std::string, std::vector<int>> readers_;
  std::set<std::string> outputs_;
};

/// Whether the node is a pool, or a product that is more than a step of decoding.
bool is_layer(const Flow& flow, const graph::Node& node);

/// For each node, whether it is a layer or feeds one, however indirectly.
std::vector<bool> leads_to_layer(const Flow& flow);

}  // namespace amble::compiler

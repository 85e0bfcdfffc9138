#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble::graph {

/// The part of `graph` that computes `outputs` from `inputs`. Inputs that it does not need are
/// left out. An output may be one of the inputs.
Graph cut_graph(const Graph& graph, const std::vector<std::string>& inputs,
                const std::vector<std::string>& outputs);

/// Feeds the outputs of `head` to the inputs of `tail`: by name, else in order. The result has the
/// tail's outputs, then those of the head that the tail does not read, and the head's metadata.
Graph join_graphs(const Graph& head, const Graph& tail);

/// The rule of join_graphs: for each of a tail's inputs, the output that feeds it.
std::vector<std::string> bind_inputs(const std::vector<std::string>& inputs,
                                     const std::vector<std::string>& outputs);

/// Hands out names that no value of the graphs has.
class NameSet {
 public:
  explicit NameSet(const Graph& graph) { add(graph); }
  void add(const Graph& graph);
  bool contains(const std::string& name) const { return names_.contains(name); }

  /// `base` if it is free, and otherwise `base` with a number.
  std::string fresh(const std::string& base);

 private:
  std::set<std::string> names_;
  std::map<std::string, int> last_numbers_;  // By base.
};

/// `tail`, renamed so that it can follow `head`: its inputs take the names in `feeds`, which are
/// values of `head`, and its other values clash with none of the head's. Throws if a feed has
/// another type or shape than the input.
Graph connected(const Graph& head, const std::vector<std::string>& feeds, Graph tail);

/// Appends the nodes and constants of a connected graph, at the later of the two opsets. The
/// inputs and outputs of `head` stay as they are.
void append_graph(Graph& head, const Graph& tail);

void rename_values(Graph& graph, const std::map<std::string, std::string>& names);

/// Drops the nodes, constants, types and opsets that no output needs.
void remove_unused(Graph& graph);

/// Makes every float16 value float32.
void widen_floats(Graph& graph);

}  // namespace amble::graph

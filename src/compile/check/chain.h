#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/session.h"

namespace amble::compiler {

using Values = std::map<std::string, Tensor>;

/// Graphs that run one after another, joined by the names of their values.
class Chain {
 public:
  void add(graph::Graph graph, const graph::SessionOptions& options = {});

  /// Adds the last graph of another chain, without loading it again.
  void share_last(const Chain& other) { links_.push_back(other.links_.back()); }

  /// Returns `values` with the outputs of every graph.
  Values run(Values values) const;

 private:
  struct Link {
    std::vector<std::string> inputs;
    std::shared_ptr<const graph::Session> session;
  };

  std::vector<Link> links_;
};

}  // namespace amble::compiler

#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"

// One scale for a tensor starves its narrow channels, and the next layer may then magnify their
// rounding. So those channels are widened in the convolution that writes them, and narrowed again
// in the weights of those that read them. In float, the graph's outputs stay the same.
namespace amble::compiler {

/// By the output of a Conv, what each of its channels is divided by.
using ChannelFactors = std::map<std::string, std::vector<float>>;

/// How the graph after equalize_channels relates to the graph before.
struct Equalization {
  struct Value {
    std::string original;
    /// The value is the original divided by these. Empty if it equals the original.
    std::vector<float> factors;
    bool by_channel = true;  ///< Whether the factors lie along axis 1.
  };

  std::map<std::string, Value> values;  ///< Those that are new or have changed.
  /// For each node, the index of the one that it stands for or serves. It is -1 for a Mul that
  /// undoes the factors of an output of the graph.
  std::vector<int> origins;
};

/// A node that cannot carry factors, such as the Sigmoid of a SiLU, gets a Mul in front that undoes
/// them. Throws if the factors do not fit the graph.
Equalization equalize_channels(graph::Graph& graph, const ChannelFactors& factors);

}  // namespace amble::compiler

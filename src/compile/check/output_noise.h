#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble::compiler {

/// Whether the order or the number of an output's elements may depend on their values.
bool selects_by_value(const graph::Graph& graph);

/// The error of tensors that are results as they are, with each channel held to its own size.
class OutputNoise {
 public:
  /// With `any_order`, only the distribution of the values counts, as for the results of a TopK.
  void add(const Tensor& exact, const Tensor& rounded, bool any_order = false);

  /// For the worst tensor, the RMS over its channels of their relative RMS errors, each at most 1.
  /// For a tensor of integers, it is the share of them that differ.
  double worst() const;

 private:
  struct Channel {
    double count = 0;
    double signal = 0;  // The sum of squares.
    double noise = 0;
    bool within_unit = true;  // Whether every exact value lies from 0 to 1.
  };

  struct Sums {
    std::vector<Channel> channels;
    bool counts_differences = false;
  };

  static double error_of(const Sums& sums);

  std::map<std::string, Sums> tensors_;
};

}  // namespace amble::compiler

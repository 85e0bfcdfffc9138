#pragma once

#include <vector>

#include "graph/graph.h"
#include "host/binding/tensor_samples.h"
#include "runtime/program_call.h"

namespace amble::compiler {

/// Finds what the tail's Softmax makes of sampled elements. A device that applies the Softmax
/// itself gives those values, and they cannot be derived from the samples alone.
class SoftmaxSampler {
 public:
  /// It looks among `tensors` for those that the tail only moves and then gives to a Softmax.
  SoftmaxSampler(const graph::Graph& tail, const std::vector<host::TensorSamples>& tensors);

  /// Adds one form of the photo to the `after_softmax` of those tensors.
  void add_form(const runtime::HeldTensors& held, std::vector<host::TensorSamples>& tensors) const;

 private:
  // Where a sampled element arrives among the outputs of `softmaxes_`.
  struct Arrival {
    std::size_t output = 0;
    std::size_t index = 0;
  };

  graph::Graph softmaxes_;
  std::map<std::string, std::vector<Arrival>> arrivals_;  // By tensor, for each of its samples.
};

}  // namespace amble::compiler

#pragma once

#include <string>
#include <vector>

#include "amble/verify.h"
#include "compile/prepare/prepared_model.h"
#include "compile/split/parts.h"

namespace amble::compiler {

/// The rounding noise of one tensor, over any number of runs.
class NoiseSum {
 public:
  /// Logits are compared as the probabilities that a Sigmoid makes of them.
  void add(const Tensor& exact, const Tensor& rounded, bool logits);

  /// In decibels, and at most 200.
  double signal_to_noise() const;

 private:
  double signal_ = 0;
  double noise_ = 0;
};

/// Adds to the outputs of a device's graph and of its float twin the tensors whose noise is worth
/// showing. It leaves out what an activation narrows next, and what is only moved.
void expose_rounded_tensors(graph::Graph& twin, graph::Graph& quantized);

/// The noise of those tensors in the order of the graph, on the first few samples. The parts take
/// the source's inputs, and `source.graph` computes their values in float.
std::vector<TensorNoise> noise_along_graph(const SourceModel& source, std::vector<Part> parts,
                                           const Samples& samples);

}  // namespace amble::compiler

#pragma once

#include <vector>

#include "host/program/row_program.h"

namespace amble {

/// The tensors that feed a tail's inputs.
struct Binding {
  std::vector<int> tensors;         ///< For each input, a place in the list of tensors.
  std::vector<TensorSpec> samples;  ///< For each input, one sample in the input's axis order.
  int batch = 1;
};

/// Binds by name, else by exact shape, and never guesses. By name, a tensor may also be the input
/// with its channels last, or reshaped. A tensor may hold a batch where the input takes one sample.
/// Tensors that no input needs are ignored.
AMBLE_INTERNAL Binding bind_ports(const std::vector<Port>& inputs,
                                  const std::vector<TensorSpec>& tensors);

/// The size that the first axes of all the ports share, or 1. A list has no batch axis.
AMBLE_INTERNAL std::int64_t shared_batch(const std::vector<Port>& ports);

}  // namespace amble

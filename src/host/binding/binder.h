#pragma once

#include <vector>

#include "host/binding/match.h"

// Binding says which buffer holds which tensor of a graph, and in which axis order. match.h has the
// rule, and logit_inputs.h allows for activations that the device has applied.
namespace amble::host {

/// Each list has an entry for each wanted tensor.
struct Binding {
  std::vector<int> tensors;  ///< Its place among the described tensors.
  /// That tensor in the wanted axis order, with its padding left out of the shape. Only a tensor
  /// that is a reshape of the wanted one keeps its own shape.
  std::vector<TensorSpec> views;
  std::vector<TensorSpec> samples;  ///< The first sample of each view.
  int batch = 1;
};

/// Binds to tensors as a runtime describes them, by the rule of match_tensors. A described tensor
/// may hold a batch where the wanted one is a single sample.
AMBLE_INTERNAL Binding bind_tensors(const std::vector<NamedShape>& wanted,
                                    const std::vector<TensorSpec>& described,
                                    const Clues& clues = {});
AMBLE_INTERNAL Binding bind_tensors(const std::vector<TensorSpec>& wanted,
                                    const std::vector<TensorSpec>& described,
                                    const Clues& clues = {});

/// The described input of a device in the wanted input's logical shape, whatever its name.
AMBLE_INTERNAL TensorSpec bind_input(const TensorSpec& wanted, const TensorSpec& described);

/// Throws if a runtime's tensor, which is to be read as real values, has codes but no scale.
AMBLE_INTERNAL void require_scale(const TensorSpec& described);

/// The size that the first axes of all the tensors share, or 1. A list has no batch axis.
AMBLE_INTERNAL std::int64_t shared_batch(const std::vector<NamedShape>& tensors);

}  // namespace amble::host

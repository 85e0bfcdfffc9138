#pragma once

#include <optional>
#include <set>
#include <string>

#include "amble/tensor.h"
#include "graph/graph.h"

// A vendor's compiler may run a model's last Sigmoid on the device, ahead of the Reshape and Concat
// that it follows in the source. These functions find out whether it did, and allow for it.
namespace amble {

enum class Content { unknown, logits, probabilities };

/// What a tensor holds, by the range of its codes or, if it is not quantized, by the values in
/// `sample`, which may be empty.
Content content_of(const TensorSpec& tensor, Bytes sample);

/// An activation that ends a branch of the source, so that a device may have stopped before it.
struct Activation {
  std::string input;
  std::optional<float> floor;  ///< Its lowest result. Absent if it gives probabilities.
};
std::optional<Activation> activation_of(const Graph& graph, const std::string& value);

/// Whether the tensor can hold a value below `floor`, by the same evidence as content_of. Nothing
/// if that does not say.
std::optional<bool> goes_below(float floor, const TensorSpec& tensor, Bytes sample);

/// The inputs of a tail whose every element is only moved and then given to a Sigmoid, which does
/// nothing else than that for such inputs.
struct MovableSigmoids {
  std::set<std::string> inputs;
  std::set<std::size_t> nodes;
};
MovableSigmoids movable_sigmoids(const Graph& tail);

/// Moves those Sigmoids to the inputs, and leaves them out for the inputs in `done`.
void move_sigmoids(Graph& tail, const MovableSigmoids& sigmoids, const std::set<std::string>& done);

}  // namespace amble

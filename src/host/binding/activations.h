#pragma once

#include <map>
#include <optional>
#include <string>

#include "amble/tensor.h"

// A vendor's compiler may run a model's last activation on the device. These functions tell from
// the range of a tensor's codes, or else from its values, whether it did.
namespace amble::host {

enum class Content { unknown, logits, probabilities };

/// An activation that turns logits into probabilities.
enum class Activation { sigmoid, softmax };

inline std::string activation_name(Activation activation) {
  return activation == Activation::sigmoid ? "sigmoid" : "softmax";
}

/// By the name of a tensor, the activation that a device is known to apply to it, or that it is
/// known to apply none.
using AppliedActivations = std::map<std::string, std::optional<Activation>>;

/// What a tensor holds, by the range of its codes or, where that does not say, by the values in
/// `sample`, which may be empty.
AMBLE_INTERNAL Content content_of(const TensorSpec& tensor, Bytes sample = {});

/// Whether the tensor can hold a value below `floor`, by the same evidence as content_of. Nothing
/// if that does not say.
AMBLE_INTERNAL std::optional<bool> goes_below(float floor, const TensorSpec& tensor, Bytes sample);

/// Whether the tensor's codes reach much further below 0 than above it.
bool leans_negative(const TensorSpec& tensor);

/// A logit that `activation` turns back into `probability`.
AMBLE_INTERNAL float logit_of(float probability, Activation activation);

/// A softmax takes the logarithm of at least this, as all of its inputs may be 0.
inline constexpr float least_probability = 1e-20f;

}  // namespace amble::host

#pragma once

#include <optional>
#include <vector>

#include "host/binding/activations.h"
#include "host/binding/tensor_samples.h"

// Measures how well a device's values agree with a witness's samples of one tensor.
namespace amble::host {

/// From the best.
enum class Verdict {
  agrees,
  /// The values are right, but within the buffer's range they vary too little to identify it. So it
  /// is with quantized probabilities of objects that the photo does not show.
  flat,
  differs,
};

struct Agreement {
  Verdict verdict = Verdict::differs;
  double correlation = 0;  ///< After each channel's mean is removed.
  double error = 0;        ///< The root of the mean squared difference.
  /// Near 0 where the difference is small beside the values' variation, and 1 where nothing varies.
  double misfit = 1;
};

/// An element as a device stored it.
struct StoredValue {
  double value = 0;
  double lowest = 0;  ///< The range of its codes, which is infinite for a float.
  double highest = 0;
  double step = 0;  ///< From one code to the next, or 0 for a float.
};

class Expectation {
 public:
  /// `planned` is the tensor as it was stored when the samples were taken. It borrows `samples`.
  Expectation(const TensorSamples& samples, const TensorSpec& planned);

  /// Where the sampled elements lie under a checked view of the samples' shape.
  std::vector<std::int64_t> addresses(const TensorSpec& view) const;

  std::vector<StoredValue> read(const TensorSpec& view, Bytes buffer) const;

  /// The activations that a device may be tested for, starting with none.
  std::vector<std::optional<Activation>> activations() const;

  /// Compares on the assumption that the network saw `photo_forms[form]`, and that the device then
  /// applied `activation`. Probabilities are turned back into logits first, as errors are of one
  /// size only there.
  Agreement compare(std::vector<StoredValue> stored, std::optional<Activation> activation,
                    int form) const;

 private:
  std::vector<double> centred(std::vector<double> values) const;
  double natural_spread(const std::vector<double>& expected) const;

  const TensorSamples& samples_;
  std::vector<Shape> coordinates_;
  std::vector<StoredValue> planned_;  // Only the ranges and steps.
  std::vector<int> channels_;         // Of each sample. Empty if they are too few to have a mean.
};

}  // namespace amble::host

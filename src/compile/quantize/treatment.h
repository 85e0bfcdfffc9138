#pragma once

#include <vector>

namespace amble::compiler {

/// How the range of an activation follows from what calibration saw.
enum class RangeMethod {
  whole,        ///< From the lowest value to the highest.
  roomy,        ///< Somewhat more, for values that other inputs will exceed.
  least_error,  ///< Less, where finer steps gain more than clipping loses.
};

enum class Precision {
  eight_bits,
  sixteen_bits,  ///< The target's wide type for activations. Weights keep 8 bits.
  host,
  exact,  ///< On the device but not rounded, to measure what the other nodes lose.
};

/// How one node is quantized.
struct Treatment {
  /// How far a convolution's narrow channels are widened: from 0, not at all, to 1, until each
  /// spans the whole range. The part that is left over is room for inputs unlike the calibration's.
  float widening = 0;
  /// Lets widened channels pass a SiLU or a hard swish, at the cost of a Mul on the device.
  bool through_gates = false;
  RangeMethod ranges = RangeMethod::whole;
  Precision precision = Precision::eight_bits;

  bool operator==(const Treatment&) const = default;
};

/// Every choice that goes into quantizing a model.
struct Techniques {
  std::vector<Treatment> nodes;
  /// Lets widened channels cross between device and host, at the cost of a Mul on the host.
  bool widen_boundaries = false;
  /// Makes each bias make up for the mean error of the rounded weights.
  bool correct_biases = false;
  /// Rounds weights so that the errors within each kernel cancel.
  bool balance_kernels = false;

  bool operator==(const Techniques&) const = default;
};

}  // namespace amble::compiler

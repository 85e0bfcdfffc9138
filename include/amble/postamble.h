#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "amble/geometry.h"
#include "amble/tensor.h"

namespace amble {

using Parameter =
    std::variant<bool, double, std::string, std::vector<double>, std::vector<std::string>>;
using Parameters = std::map<std::string, Parameter>;

/// Says what runs in the place of a model's postamble graph. Where it is optional, leaving it out
/// lets Amble derive a decoder, while an empty Postamble asks for ONNX Runtime.
struct Postamble {
  std::string kernel;        ///< A registered kernel that takes unpadded, dequantized floats.
  std::string fused_kernel;  ///< A registered kernel that takes the raw buffers.
  Parameters parameters;     ///< Handed to the kernel when it is built.

  /// As a JSON object, which is "{}" for an empty Postamble. Throws if both kernels are named, or
  /// if there are parameters and no kernel.
  AMBLE_API std::string as_spec() const;
  AMBLE_API static Postamble from_spec(std::string_view spec);

  bool operator==(const Postamble&) const = default;
};

/// What a kernel is built from.
struct KernelSetup {
  std::vector<TensorSpec> outputs;  ///< The device's outputs, in order, for one sample.
  Size model_size;                  ///< The network's input, in front of any preamble.
  Parameters parameters;
};

/// A kernel takes an input for each of the device's outputs and fills `outputs` with the graph's
/// dense outputs, in order; the task runs on those. `outputs` holds the previous call's. An output
/// with no name gets the name, and if the sizes agree the shape, of the graph's. Each decoder
/// builds a kernel of its own, so a kernel may keep state.
using Kernel = std::function<void(std::span<const Tensor> inputs, std::vector<Tensor>& outputs)>;

/// The same on raw buffers, each laid out as its entry of KernelSetup::outputs says.
using FusedKernel =
    std::function<void(std::span<const Bytes> inputs, std::vector<Tensor>& outputs)>;

/// Makes a kernel known to the whole process, in the place of any of that name and kind.
/// "ClassificationPostamble", a softmax with the parameter "num_classes", is built in as both.
AMBLE_API void register_kernel(const std::string& name,
                               std::function<Kernel(const KernelSetup&)> build);
AMBLE_API void register_fused_kernel(const std::string& name,
                                     std::function<FusedKernel(const KernelSetup&)> build);

}  // namespace amble

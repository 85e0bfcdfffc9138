#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "amble/device.h"
#include "amble/preprocessor.h"
#include "plan/plan.h"

// Runs a plan's stages one at a time, outside any job, as making and hearing a witness both do.
namespace amble::runtime {

/// A tensor with a copy of its buffer.
struct HeldTensor {
  TensorSpec spec;
  std::vector<std::byte> bytes;
};

/// By the plan's names.
using HeldTensors = std::map<std::string, HeldTensor>;

/// The plan's inputs: `image` in every sample of the first, and zeros in the others.
AMBLE_INTERNAL HeldTensors inputs_for_photo(const plan::Plan& plan, const Image& image,
                                            const Preprocessing& settings);

/// Writes `image` into every sample of a tensor.
AMBLE_INTERNAL HeldTensor preprocessed(const Image& image, const Preprocessing& settings,
                                       const TensorSpec& tensor);

/// Runs a program that stores its tensors as the plan does, and adds its outputs to `held`.
AMBLE_INTERNAL void run_stage(const std::shared_ptr<LoadedProgram>& program, HeldTensors& held);

/// A program with one set of buffers.
class ProgramCall {
 public:
  /// The buffers are the program's own if it has any, and otherwise the device's.
  ProgramCall(std::shared_ptr<LoadedProgram> program, Device& device);

  /// The buffer that holds one of the program's inputs.
  MutableBytes input(std::size_t tensor) const;

  /// Returns a copy of the buffer of each of the program's outputs. After a timeout, the program
  /// and the buffers live on until the device returns.
  std::vector<std::vector<std::byte>> run(std::chrono::milliseconds timeout) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace amble::runtime

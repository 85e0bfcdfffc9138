#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "amble/decoder.h"
#include "host/binding/activations.h"

namespace amble::host {

/// An input of a row program or a dense tail that takes real values from one of the buffers.
struct ValueInput {
  int place = 0;   ///< Among the inputs.
  int tensor = 0;  ///< Among the decoder's tensors.
  TensorSpec sample;
  std::optional<Activation> activation;  ///< Set if the values are read by nothing else.
  bool of_dense_tail = false;
};

/// Computes whole tensors from the device's buffers: ONNX Runtime, or a user's kernel.
class AMBLE_INTERNAL DenseTail {
 public:
  virtual ~DenseTail() = default;

  /// `tensors` has an entry for each of the decoder's tensors: the buffer that holds it, moved on
  /// so that the frame to decode is sample 0. Sets the name, type, shape and bytes of `outputs`,
  /// which holds the previous call's. Shapes may change from call to call.
  virtual void run(std::span<const Bytes> tensors, std::vector<Tensor>& outputs) = 0;

  /// None for a tail that interprets the buffers itself.
  virtual std::vector<ValueInput> value_inputs() const { return {}; }

  /// From now on, one of value_inputs() holds the results of its activation, or logits again
  /// if `input` has none.
  virtual void take_probabilities(const ValueInput& /*input*/) {}

  /// A tail that another thread can use.
  virtual std::unique_ptr<DenseTail> clone() const = 0;

  /// One line on what runs densely, and why.
  virtual std::string describe() const = 0;
};

/// A decoder that runs `tail` and then the task on its outputs. With no tail, the task's selectors
/// name `tensors` themselves.
AMBLE_INTERNAL Decoder dense_decoder(std::unique_ptr<DenseTail> tail,
                                     std::vector<TensorSpec> tensors, const Task& task,
                                     Size input_size);

}  // namespace amble::host

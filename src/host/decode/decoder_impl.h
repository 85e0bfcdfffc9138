#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/tensor_spec.h"
#include "host/binding/logit_inputs.h"
#include "host/bound/gate_hint.h"
#include "host/decode/dense_tail.h"
#include "host/decode/executor.h"

namespace amble::host {

/// What a Decoder is built from. There are three cases:
///   - only a program: the decoder is fused, and the program reads the device's tensors;
///   - only a dense tail: it runs first, and the task's selectors name its outputs;
///   - both: the dense tail computes `dense_outputs`, and the program reads those and the tensors.
struct DecoderParts {
  std::vector<TensorSpec> tensors;
  Task task;
  Size input_size;
  std::optional<RowProgram> program;
  std::unique_ptr<DenseTail> dense;
  std::vector<NamedShape> dense_outputs;
  int batch = 1;  ///< How many samples the tensors hold, as the dense tail sees them.
  std::vector<GateHint> hints;
};

AMBLE_INTERNAL Decoder assemble_decoder(DecoderParts parts);

}  // namespace amble::host

namespace amble {

class AMBLE_HIDDEN Decoder::Impl {
 public:
  explicit Impl(host::DecoderParts parts);

  void decode(std::span<const Bytes> buffers, Results& results, const DecodeOptions& options);

  void check(const DecodeOptions& options) const;

  /// Sets the fit of the calls whose options have none.
  void set_fit(Fit fit) { fit_ = fit; }

  /// Checks the tensors that differ from the `known` ones in name, type or scale, as they come from
  /// a runtime: codes must have a scale, and an activation that the device has applied is not
  /// applied again. Where a tensor's range does not show that, the first frame's values do.
  AMBLE_INTERNAL void examine_tensors(const std::vector<TensorSpec>& known);

  /// Replaces what examine_tensors has judged from ranges with what a witness has shown. Throws if
  /// the device applies an activation that the tail cannot leave out.
  void take_activations(const host::AppliedActivations& applied);

  /// Lets the values of one sample settle what the ranges have left open, as decoding does.
  AMBLE_INTERNAL void examine_values(std::span<const Bytes> buffers, int sample);

  /// What the device is taken to apply, by all of that evidence.
  const host::AppliedActivations& activations() const { return activations_by_name_; }

  /// Null until a dense tail has run once.
  const host::Executor* executor() const { return executor_ ? &*executor_ : nullptr; }

 private:
  friend class Decoder;

  // Copies by cloning the tail.
  struct OwnTail : std::unique_ptr<host::DenseTail> {
    explicit OwnTail(std::unique_ptr<host::DenseTail> tail) : unique_ptr(std::move(tail)) {}
    OwnTail(const OwnTail& other) : unique_ptr(other ? other->clone() : nullptr) {}
  };

  void bind_program(const host::RowProgram& program, const std::vector<host::GateHint>& hints);
  void point_at(std::span<const Bytes> buffers, int sample);
  void point_at_dense_outputs();
  bool follow_dense_shapes();
  std::vector<host::ValueInput> value_inputs() const;
  void settle_activations();
  void leave_out_activations();

  std::vector<TensorSpec> tensors_;
  BufferMap buffers_;
  Task task_;
  Size input_size_;
  Fit fit_ = Fit::letterbox;
  int batch_;
  std::vector<std::int64_t> sample_strides_;
  OwnTail dense_;
  bool task_reads_dense_;
  std::vector<host::NamedShape> dense_shapes_;
  std::optional<host::Executor> executor_;

  // What it takes to build the executor again, once a device is seen to apply an activation.
  std::shared_ptr<const host::RowProgram> program_;
  std::vector<host::BoundInput> program_inputs_;
  host::Activations applied_activations_;
  host::AppliedActivations activations_by_name_;  // Of the dense tail's inputs too.
  std::vector<host::ValueInput> unsettled_;       // Inputs that may hold logits or probabilities.

  std::vector<Bytes> samples_;
  std::vector<Tensor> dense_outputs_;
  std::vector<std::vector<float>> converted_;  // For dense outputs that are not float32.
  std::vector<const std::byte*> pointers_;     // The tensors, then the dense outputs.
};

}  // namespace amble

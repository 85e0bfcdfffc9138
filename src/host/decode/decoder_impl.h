#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/tensor_spec.h"
#include "host/decode/executor.h"
#include "host/dense_tail.h"
#include "host/gate_hint.h"

namespace amble {

/// What a Decoder is built from. With a program alone it is fused. With a dense tail alone, the
/// task reads that tail's outputs. With both, the program reads the tensors and `dense_outputs`.
struct DecoderParts {
  std::vector<TensorSpec> tensors;
  Task task;
  Size input_size;
  std::optional<RowProgram> program;
  std::unique_ptr<DenseTail> dense;
  std::vector<Port> dense_outputs;
  int batch = 1;  ///< How many samples the tensors hold, as the dense tail sees them.
  std::vector<GateHint> hints;
};

AMBLE_INTERNAL Decoder assemble_decoder(DecoderParts parts);

class AMBLE_HIDDEN Decoder::Impl {
 public:
  explicit Impl(DecoderParts parts);

  void decode(std::span<const Bytes> buffers, Results& results, const DecodeOptions& options);

  /// Null until a dense tail has run once.
  const Executor* executor() const { return executor_ ? &*executor_ : nullptr; }

 private:
  friend class Decoder;

  // Copies by cloning the tail.
  struct OwnTail : std::unique_ptr<DenseTail> {
    explicit OwnTail(std::unique_ptr<DenseTail> tail) : unique_ptr(std::move(tail)) {}
    OwnTail(const OwnTail& other) : unique_ptr(other ? other->clone() : nullptr) {}
  };

  void bind_program(const RowProgram& program, const std::vector<GateHint>& hints);
  void point_at(std::span<const Bytes> buffers, int sample);
  void point_at_dense_outputs();
  bool follow_dense_shapes();

  std::vector<TensorSpec> tensors_;
  BufferMap buffers_;
  Task task_;
  Size input_size_;
  int batch_;
  std::vector<std::int64_t> sample_strides_;
  OwnTail dense_;
  bool task_reads_dense_;
  std::vector<Port> dense_ports_;
  std::optional<Executor> executor_;

  std::vector<Bytes> samples_;
  std::vector<Tensor> dense_outputs_;
  std::vector<std::vector<float>> converted_;  // For dense outputs that are not float32.
  std::vector<const std::byte*> pointers_;     // The tensors, then the dense outputs.
};

}  // namespace amble

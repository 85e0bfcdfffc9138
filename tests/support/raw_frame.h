#pragma once

#include <random>
#include <vector>

#include "amble/decoder.h"

namespace amble::test {

/// A device's output buffers, filled one element at a time with no help from the kernels.
class RawFrame {
 public:
  /// Padding, and every element until it is set, is random bytes.
  explicit RawFrame(const std::vector<TensorSpec>& tensors, unsigned seed = 1);

  /// Stores a code, or for a floating type a value, at a row-major index.
  void set(std::size_t tensor, std::int64_t element, double code);
  void fill(std::size_t tensor, double code);

  /// The real values of a tensor, in row-major order.
  Tensor values(std::size_t tensor) const;

  std::vector<Bytes> buffers() const { return {buffers_.begin(), buffers_.end()}; }
  const std::vector<TensorSpec>& tensors() const { return tensors_; }

  Results decoded_by(Decoder& decoder, const DecodeOptions& options = {}) const;

 private:
  std::vector<TensorSpec> tensors_;
  std::vector<int> buffer_of_tensor_;
  std::vector<std::vector<std::byte>> buffers_;
};

/// An NCHW tensor in one of the layouts that NPUs use, chosen by `kind` modulo their number.
TensorSpec in_device_layout(TensorSpec spec, unsigned kind);
inline constexpr unsigned device_layout_count = 10;

}  // namespace amble::test

#pragma once

#include <string>
#include <vector>

#include "amble/tensor.h"
#include "vart_ml_runner/runner.h"

namespace amble::vart_compat {

enum class NativeFormat { off, pointer, physical };

/// One input or output of a runner: how the device stores it, and how the caller wants to see it.
/// Setters throw a Refusal and change nothing if they cannot do what is asked.
class RunnerTensor {
 public:
  struct Traits {
    int batch = 1;
    bool on_host = false;  ///< An input that a host graph reads, or an output that one writes.
    bool channels_last = false;  ///< Its logical axes are NHWC.
    bool is_input = false;
  };

  RunnerTensor(const TensorSpec& spec, Traits traits);

  const vart::npu_tensor_t& descriptor() const { return descriptor_; }
  bool on_host() const { return traits_.on_host; }
  const std::string& shape_format() const { return shape_format_; }
  std::string native_shape_format() const;
  vart::DataType native_data_type() const;
  std::size_t type_size() const { return element_size(seen_.type); }
  NativeFormat native_format() const { return native_format_; }

  void set_shape_format(const std::string& format);
  void set_data_type(vart::DataType type);
  void set_native_format(int format);
  void set_strides(const std::vector<std::uint32_t>& strides);

  /// Throws unless the caller can make sense of the device's codes with `coeff` alone, and find
  /// them with the native shape format. Callers read a rank other than 4 as a plain array.
  void require_usable_native_data() const;

  /// Copies one sample between the caller's memory and the whole batch's buffer.
  void write(const std::byte* memory, bool native, int sample, MutableBytes buffer) const;
  void read(Bytes buffer, int sample, bool native, std::byte* memory) const;

 private:
  void require_on_device() const;
  void require_usable_codes() const;
  void pack_strides();
  void describe_caller_memory();
  std::size_t native_offset(int sample) const { return sample * descriptor_.native_size; }

  Traits traits_;
  TensorSpec stored_;       ///< The first sample in the device's buffer.
  TensorSpec seen_;         ///< A sample in the caller's memory, on the same logical axes.
  std::vector<int> order_;  ///< The logical axis of each of the caller's axes.
  std::string shape_format_;
  NativeFormat native_format_ = NativeFormat::off;
  vart::npu_tensor_t descriptor_;
};

}  // namespace amble::vart_compat

#pragma once

#include <span>
#include <vector>

#include "amble/tensor.h"

namespace amble {

/// Depads, transposes and dequantizes: a raw buffer to real values in dense row-major order.
AMBLE_API void unpack(const TensorSpec& spec, Bytes buffer, std::span<float> values);

/// The inverse of unpack. It rounds ties to even and saturates. Unless the tensor shares its
/// buffer, the layout's padding gets the code nearest to the value 0.
AMBLE_API void pack(const TensorSpec& spec, std::span<const float> values, MutableBytes buffer);

/// Copies a tensor between two descriptions of one logical shape, keeping its real values. Where
/// type and quantization agree, the codes move unchanged. Padding is written as by pack.
AMBLE_API void convert(const TensorSpec& from, Bytes source, const TensorSpec& to,
                       MutableBytes destination);

/// The steps of unpack and pack, one at a time. Each is a call of convert.
///
/// depad gives a raw buffer's codes in the order of the logical axes, and pad is its inverse.
AMBLE_API Tensor depad(const TensorSpec& spec, Bytes buffer);
AMBLE_API void pad(const TensorSpec& spec, const Tensor& codes, MutableBytes buffer);

/// New axis i is old axis `order[i]`.
AMBLE_API Tensor transpose(const Tensor& tensor, const std::vector<int>& order);

/// Codes to float32 values, and values to codes of `type`.
AMBLE_API Tensor dequantize(const Tensor& codes, const Quantization& quantization);
AMBLE_API Tensor quantize(const Tensor& values, ElementType type, const Quantization& quantization);

}  // namespace amble

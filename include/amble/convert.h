#pragma once

#include <span>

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

}  // namespace amble

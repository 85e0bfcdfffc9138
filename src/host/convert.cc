#include "amble/convert.h"

#include "base/error.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/transfer.h"

namespace amble {
namespace {

TensorSpec values_of(const TensorSpec& spec, std::size_t count) {
  if (static_cast<std::int64_t>(count) != element_count(spec.shape, spec.name)) {
    fail(ErrorCode::invalid_argument, "tensor {} has {} elements, but there is room for {} values",
         describe(spec), element_count(spec.shape), count);
  }
  return {.name = spec.name, .shape = spec.shape};
}

TensorSpec spec_of(const Tensor& tensor, const Quantization& quantization = {}) {
  return {tensor.name, tensor.type, tensor.shape, quantization};
}

Tensor to_dense(const TensorSpec& from, Bytes source, ElementType type,
                const Quantization& quantization) {
  require_buffer(from, source.size());
  Tensor result = {from.name, type, from.shape};
  const TensorSpec to = spec_of(result, quantization);
  result.bytes.resize(buffer_size(to));
  convert(from, source, to, result.bytes);
  return result;
}

}  // namespace

void convert(const TensorSpec& from, Bytes source, const TensorSpec& to, MutableBytes destination) {
  if (from.shape != to.shape) {
    fail(ErrorCode::invalid_argument,
         "tensor {} cannot become {}; give both the same logical shape, and let layouts reorder it",
         describe(from), describe(to));
  }
  const TensorSpec checked_from = checked(from);
  const TensorSpec checked_to = checked(to);
  require_buffer(checked_from, source.size());
  require_buffer(checked_to, destination.size());
  if (host::owns_padding(checked_to)) {
    host::fill_with_zero_code(checked_to, destination.first(checked_to.layout.bytes));
  }
  host::transfer(checked_from, source.data(), checked_to, destination.data());
}

void unpack(const TensorSpec& spec, Bytes buffer, std::span<float> values) {
  convert(spec, buffer, values_of(spec, values.size()), std::as_writable_bytes(values));
}

void pack(const TensorSpec& spec, std::span<const float> values, MutableBytes buffer) {
  convert(values_of(spec, values.size()), std::as_bytes(values), spec, buffer);
}

Tensor depad(const TensorSpec& spec, Bytes buffer) {
  return to_dense(spec, buffer, spec.type, spec.quantization);
}

void pad(const TensorSpec& spec, const Tensor& codes, MutableBytes buffer) {
  if (codes.type != spec.type) {
    fail(ErrorCode::invalid_argument, "tensor {} cannot take codes of type {}; quantize them first",
         describe(spec), type_name(codes.type));
  }
  convert(spec_of(codes, spec.quantization), codes.bytes, spec, buffer);
}

Tensor transpose(const Tensor& tensor, const std::vector<int>& order) {
  return depad(transposed(spec_of(tensor), order), tensor.bytes);
}

Tensor dequantize(const Tensor& codes, const Quantization& quantization) {
  return to_dense(spec_of(codes, quantization), codes.bytes, ElementType::float32, {});
}

Tensor quantize(const Tensor& values, ElementType type, const Quantization& quantization) {
  return to_dense(spec_of(values), values.bytes, type, quantization);
}

}  // namespace amble

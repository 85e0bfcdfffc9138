#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "amble/tensor.h"

// Single elements of any type. These are for set-up and for tests: kernels have SIMD forms.
namespace amble {

inline constexpr std::array<std::string_view, 11> type_names = {
    "int8",     "uint8",   "int16", "uint16",  "int32", "float16",
    "bfloat16", "float32", "int64", "float64", "bool"};

AMBLE_INTERNAL bool is_floating(ElementType type);

/// The lowest and highest code. Infinite for the floating types.
struct CodeRange {
  double lowest = 0;
  double highest = 0;
};
AMBLE_INTERNAL CodeRange code_range(ElementType type);

/// Reads a little-endian element, at any alignment.
AMBLE_INTERNAL double load_element(ElementType type, const std::byte* element);

/// Writes the nearest element, ties to even. Integer types saturate, and store NaN as 0.
AMBLE_INTERNAL void store_element(ElementType type, double value, std::byte* element);

AMBLE_INTERNAL Tensor make_tensor(ElementType type, Shape shape, const std::vector<double>& values);
AMBLE_INTERNAL std::vector<double> to_doubles(const Tensor& tensor);

/// Exact for int64. Other types are rounded and saturated.
AMBLE_INTERNAL std::vector<std::int64_t> to_integers(const Tensor& tensor);

/// The bytes of a tensor as its elements. T must match the tensor's type.
template <typename T>
std::span<const T> elements(const Tensor& tensor) {
  return {reinterpret_cast<const T*>(tensor.bytes.data()), tensor.bytes.size() / sizeof(T)};
}

template <typename T>
std::span<T> elements(Tensor& tensor) {
  return {reinterpret_cast<T*>(tensor.bytes.data()), tensor.bytes.size() / sizeof(T)};
}

}  // namespace amble

#pragma once

#include <bit>
#include <string_view>

#include "amble/c_tensor.h"
#include "amble/tensor.h"
#include "base/error.h"

// What the C API and plug-ins share.
namespace amble::devices {

/// C code may have stored any number in an enumeration. Errors call the field `name`.
template <typename Enum, typename CEnum>
Enum enum_from_c(const CEnum& value, Enum last, std::string_view name) {
  const auto number = std::bit_cast<unsigned>(value);
  if (number <= static_cast<unsigned>(last)) return static_cast<Enum>(number);
  fail(ErrorCode::invalid_argument, "`{}` is {}; use one of the values in its header", name,
       number);
}

/// Copies every field, and keeps no pointer.
TensorDescription description_of(const amble_tensor& tensor);

/// The same through make_spec. A rank of 0 is refused, as a field that was forgotten.
TensorSpec spec_of(const amble_tensor& tensor);

}  // namespace amble::devices

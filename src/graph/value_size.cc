#include "graph/value_size.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble::graph {

std::int64_t checked_bytes(const ValueType& type, std::string_view name) {
  if (type.shape.size() > most_axes) {
    fail(ErrorCode::limit, "tensor '{}' has {} axes, past the limit of {}; reshape it", name,
         type.shape.size(), most_axes);
  }
  // The strides of an empty tensor must not overflow either.
  double elements = 1;
  for (const std::int64_t size : type.shape) elements *= std::max(static_cast<double>(size), 1.0);
  if (elements > limits::tensor_elements) {
    fail(
        ErrorCode::limit,
        "tensor '{}' has the shape {}, past the limit of {} elements; use a smaller input or model",
        name, shape_text(type.shape), limits::tensor_elements);
  }
  return type.fixed() ? element_count(type.shape) * element_size(type.type) : 0;
}

}  // namespace amble::graph

#include "base/shape.h"

#include <algorithm>

#include "base/limits.h"
#include "base/strings.h"

namespace amble {

std::int64_t element_count(const Shape& shape, std::string_view tensor) {
  const auto subject = [&] { return tensor.empty() ? "a tensor" : text("tensor '{}'", tensor); };
  // An empty axis excuses no other, since strides are products of them too.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail(ErrorCode::bad_model, "{} has the shape {}; every dimension must be a fixed size",
           subject(), shape_text(shape));
    }
    if (extent == 0) continue;
    if (__builtin_mul_overflow(count, extent, &count) || count > limits::tensor_elements) {
      fail(ErrorCode::limit, "{} has the shape {}, past the limit of {} elements", subject(),
           shape_text(shape), limits::tensor_elements);
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape unravel(std::int64_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinates;
}

std::string shape_text(const Shape& shape) {
  if (shape.empty()) return "scalar";
  std::vector<std::string> parts;
  for (const std::int64_t extent : shape) {
    parts.push_back(extent < 0 ? "?" : std::to_string(extent));
  }
  return join(parts, "x");
}

}  // namespace amble

#include "base/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/shape.h"

namespace amble {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double infinity = std::numeric_limits<double>::infinity();

struct TypeFacts {
  int size;
  CodeRange range;
};

// In the order of ElementType. The highest int64 is the last that a double holds.
constexpr std::array<TypeFacts, 11> type_facts = {{
    {1, {-128, 127}},
    {1, {0, 255}},
    {2, {-32768, 32767}},
    {2, {0, 65535}},
    {4, {-0x1p31, 0x1p31 - 1}},
    {2, {-infinity, infinity}},
    {2, {-infinity, infinity}},
    {4, {-infinity, infinity}},
    {8, {-0x1p63, 0x1p63 - 1024}},
    {8, {-infinity, infinity}},
    {1, {0, 1}},
}};

template <typename T>
T read(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <typename T>
void write(T value, std::byte* element) {
  std::memcpy(element, &value, sizeof value);
}

// A 16-bit float: a sign, an exponent, and `fraction_bits` bits of fraction.
struct HalfFormat {
  int fraction_bits;
  int bias;

  int infinity_code() const { return (2 * bias + 1) << fraction_bits; }

  double decode(std::uint16_t bits) const {
    const int magnitude = bits & 0x7fff;
    const double sign = magnitude == bits ? 1 : -1;
    if (magnitude > infinity_code()) return std::numeric_limits<double>::quiet_NaN();
    if (magnitude == infinity_code()) return sign * infinity;
    const int exponent = std::max(magnitude >> fraction_bits, 1);
    const int significand = magnitude - ((exponent - 1) << fraction_bits);
    return sign * std::ldexp(significand, exponent - bias - fraction_bits);
  }

  std::uint16_t encode(double value) const {
    if (std::isnan(value)) return infinity_code() | (1 << (fraction_bits - 1));
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const double magnitude = std::min(std::abs(value), std::ldexp(1.0, bias + 1));
    const int exponent = std::max(std::ilogb(magnitude), 1 - bias);
    const double significand = std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent));
    return sign | (((exponent + bias - 1) << fraction_bits) + static_cast<int>(significand));
  }
};

constexpr HalfFormat float16_format = {.fraction_bits = 10, .bias = 15};
constexpr HalfFormat bfloat16_format = {.fraction_bits = 7, .bias = 127};

std::int64_t nearest_integer(ElementType type, double value) {
  if (std::isnan(value)) return 0;
  const CodeRange range = code_range(type);
  return static_cast<std::int64_t>(std::nearbyint(std::clamp(value, range.lowest, range.highest)));
}

}  // namespace

int element_size(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).size;
}

std::string_view type_name(ElementType type) {
  return type_names.at(static_cast<std::size_t>(type));
}

CodeRange code_range(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).range;
}

bool is_floating(ElementType type) {
  return code_range(type).highest == infinity;
}

double load_element(ElementType type, const std::byte* element) {
  switch (type) {
    case ElementType::int8:
      return read<std::int8_t>(element);
    case ElementType::uint8:
    case ElementType::boolean:
      return read<std::uint8_t>(element);
    case ElementType::int16:
      return read<std::int16_t>(element);
    case ElementType::uint16:
      return read<std::uint16_t>(element);
    case ElementType::int32:
      return read<std::int32_t>(element);
    case ElementType::float16:
      return float16_format.decode(read<std::uint16_t>(element));
    case ElementType::bfloat16:
      return bfloat16_format.decode(read<std::uint16_t>(element));
    case ElementType::float32:
      return read<float>(element);
    case ElementType::int64:
      return static_cast<double>(read<std::int64_t>(element));
    case ElementType::float64:
      break;
  }
  return read<double>(element);
}

void store_element(ElementType type, double value, std::byte* element) {
  if (type == ElementType::float16) {
    write(float16_format.encode(value), element);
  } else if (type == ElementType::bfloat16) {
    write(bfloat16_format.encode(value), element);
  } else if (type == ElementType::float32) {
    write(static_cast<float>(value), element);
  } else if (type == ElementType::float64) {
    write(value, element);
  } else {
    const std::int64_t code = nearest_integer(type, value);
    std::memcpy(element, &code, element_size(type));
  }
}

Tensor make_tensor(ElementType type, Shape shape, const std::vector<double>& values) {
  ensure(std::ssize(values) == element_count(shape));
  const std::size_t size = element_size(type);
  Tensor tensor{.type = type, .shape = std::move(shape)};
  tensor.bytes.resize(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_element(type, values[i], &tensor.bytes[i * size]);
  }
  return tensor;
}

std::vector<double> to_doubles(const Tensor& tensor) {
  const std::size_t size = element_size(tensor.type);
  std::vector<double> values(tensor.bytes.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = load_element(tensor.type, &tensor.bytes[i * size]);
  }
  return values;
}

std::vector<std::int64_t> to_integers(const Tensor& tensor) {
  if (tensor.type == ElementType::int64) {
    const auto exact = elements<std::int64_t>(tensor);
    return {exact.begin(), exact.end()};
  }
  std::vector<std::int64_t> values;
  for (const double value : to_doubles(tensor)) {
    values.push_back(nearest_integer(ElementType::int64, value));
  }
  return values;
}

}  // namespace amble

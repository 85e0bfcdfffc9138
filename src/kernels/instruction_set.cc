#include "kernels/instruction_set.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/element.h"

namespace amble::kernels {
namespace {

float to_float16(float value) {
  std::array<std::byte, 2> half = {};
  store_element(ElementType::float16, value, half.data());
  return static_cast<float>(load_element(ElementType::float16, half.data()));
}

float evaluate_unary(Op op, float a) {
  switch (op) {
    case Op::neg:
      return -a;
    case Op::abs:
      return std::abs(a);
    case Op::floor:
      return std::floor(a);
    case Op::ceil:
      return std::ceil(a);
    case Op::round:
      return std::nearbyint(a);
    case Op::trunc:
      return std::trunc(a);
    case Op::sqrt:
      return std::sqrt(a);
    case Op::exp:
      return std::exp(a);
    case Op::log:
      return std::log(a);
    case Op::sigmoid:
      return 1 / (1 + std::exp(-a));
    case Op::tanh:
      return std::tanh(a);
    case Op::erf:
      return std::erf(a);
    case Op::sin:
      return std::sin(a);
    case Op::cos:
      return std::cos(a);
    case Op::asin:
      return std::asin(a);
    case Op::acos:
      return std::acos(a);
    case Op::atan:
      return std::atan(a);
    case Op::to_float16:
      return to_float16(a);
    default:
      return a;
  }
}

}  // namespace

int operand_count(Op op) {
  switch (op) {
    case Op::constant:
    case Op::table:
    case Op::load:
    case Op::reduced:
      return 0;
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::min:
    case Op::max:
    case Op::pow:
    case Op::fmod:
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return 2;
    case Op::mul_add:
    case Op::select:
      return 3;
    default:
      return 1;
  }
}

float evaluate(Op op, float a, float b, float c) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::mul:
      return a * b;
    case Op::div:
      return a / b;
    case Op::min:
      return std::isnan(b) ? b : std::min(a, b);
    case Op::max:
      return std::isnan(b) ? b : std::max(a, b);
    case Op::pow:
      return std::pow(a, b);
    case Op::fmod:
      return std::fmod(a, b);
    case Op::less:
      return static_cast<float>(a < b);
    case Op::less_equal:
      return static_cast<float>(a <= b);
    case Op::equal:
      return static_cast<float>(a == b);
    case Op::mul_add:
      return a * b + c;
    case Op::select:
      return a != 0 ? b : c;
    default:
      return evaluate_unary(op, a);
  }
}

}  // namespace amble::kernels

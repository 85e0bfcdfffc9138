#include <cmath>
#include <numbers>

#include "base/element.h"
#include "fuse/trace/rules.h"

namespace amble::fuse {
namespace {

using kernels::Op;

// A traced value with arithmetic operators, so that a rule reads like its formula.
struct Expression {
  const Site& site;
  host::Value value;

  Expression of(Op op) const { return {site, site.apply(op, value)}; }
  Expression with(Op op, const Expression& other) const {
    return {site, site.apply(op, value, other.value)};
  }
  Expression number(float constant) const { return {site, site.constant(constant)}; }
  Expression input(std::size_t index) const { return {site, site.operand(index)}; }
  Expression attribute(std::string_view name, float fallback) const {
    return number(site.node.attribute<float>(name, fallback));
  }
  Expression choose(const Expression& yes, const Expression& no) const {
    return {site, site.apply(Op::select, value, yes.value, no.value)};
  }
  Expression clamp(float lowest, float highest) const {
    return with(Op::max, number(lowest)).with(Op::min, number(highest));
  }
  Expression is_zero() const { return with(Op::equal, number(0)); }
  Expression is_negative() const { return with(Op::less, number(0)); }
  Expression is_positive() const { return number(0).with(Op::less, *this); }

  Expression operator+(const Expression& other) const { return with(Op::add, other); }
  Expression operator-(const Expression& other) const { return with(Op::sub, other); }
  Expression operator*(const Expression& other) const { return with(Op::mul, other); }
  Expression operator/(const Expression& other) const { return with(Op::div, other); }
  Expression operator+(float other) const { return *this + number(other); }
  Expression operator-(float other) const { return *this - number(other); }
  Expression operator*(float other) const { return *this * number(other); }
};

// A formula of the first input.
Rule formula(Expression (*compute)(const Expression&)) {
  return [compute](const Site& site) { return compute({site, site.operand(0)}).value; };
}

Rule unary(Op op) {
  return [op](const Site& site) { return site.apply(op, site.operand(0)); };
}

// Folds any number of inputs.
Rule chained(Op op) {
  return [op](const Site& site) {
    host::Value result = site.operand(0);
    for (std::size_t i = 1; i < site.node.inputs.size(); ++i) {
      result = site.apply(op, result, site.operand(i));
    }
    return result;
  };
}

Expression whole_if_integer(const Expression& x) {
  return is_floating(x.site.output_type().type) ? x : x.of(Op::trunc);
}

Expression softplus(const Expression& x) {
  const Expression small = (x.of(Op::abs).of(Op::neg).of(Op::exp) + 1).of(Op::log);
  return x.with(Op::max, x.number(0)) + small;
}

Expression hyperbolic(const Expression& x, Op combine) {
  return x.of(Op::exp).with(combine, x.of(Op::neg).of(Op::exp)) * 0.5f;
}

Expression exponential_below_zero(const Expression& x, float alpha) {
  return x.is_negative().choose((x.of(Op::exp) - 1) * x.attribute("alpha", alpha), x);
}

Expression celu(const Expression& x) {
  const Expression alpha = x.attribute("alpha", 1);
  return x.is_negative().choose(((x / alpha).of(Op::exp) - 1) * alpha, x);
}

Expression gelu(const Expression& x) {
  const float root = std::sqrt(2 / std::numbers::pi_v<float>);
  const bool exact = x.site.node.attribute<std::string>("approximate", "none") == "none";
  const Expression sign =
      exact ? (x * std::sqrt(0.5f)).of(Op::erf) : ((x + x * x * x * 0.044715f) * root).of(Op::tanh);
  return x * 0.5f * (sign + 1);
}

Expression clip(const Expression& x) {
  const Expression raised = x.site.node.has_input(1) ? x.with(Op::max, x.input(1)) : x;
  return x.site.node.has_input(2) ? raised.with(Op::min, x.input(2)) : raised;
}

Expression modulo(const Expression& x) {
  const Expression divisor = x.input(1);
  const Expression rest = x.with(Op::fmod, divisor);
  if (x.site.integer("fmod", 0) != 0) return rest;
  return (rest * divisor).is_negative().choose(rest + divisor, rest);
}

Expression is_infinite(const Expression& x) {
  const auto test = [&](std::string_view attribute, float infinity) {
    return x.site.integer(attribute, 1) != 0 ? x.with(Op::equal, x.number(infinity)) : x.number(0);
  };
  return test("detect_positive", INFINITY) + test("detect_negative", -INFINITY);
}

Expression cast(const Expression& x) {
  const ElementType type = x.site.output_type().type;
  if (type == ElementType::boolean) return x.is_zero().is_zero();
  if (type == ElementType::float16) return x.of(Op::to_float16);
  if (type == ElementType::bfloat16) return {x.site, x.site.block("it rounds to bfloat16")};
  return is_floating(x.site.input_type(0).type) ? whole_if_integer(x) : x;
}

Expression quantization_part(const Expression& x, std::size_t input) {
  if (!x.site.node.has_input(input)) return x.number(0);
  return {x.site, x.site.along_axis(input, x.site.integer("axis", 1))};
}

Expression quantize(const Expression& x) {
  const CodeRange range = code_range(x.site.output_type().type);
  const Expression code = (x / quantization_part(x, 1)).of(Op::round) + quantization_part(x, 2);
  return code.clamp(static_cast<float>(range.lowest), static_cast<float>(range.highest));
}

Expression dequantize(const Expression& x) {
  return (x - quantization_part(x, 2)) * quantization_part(x, 1);
}

Expression batch_normalization(const Expression& x) {
  const auto part = [&](std::size_t input) {
    return Expression{x.site, x.site.along_axis(input, 1)};
  };
  const Expression factor = part(1) / (part(4) + x.attribute("epsilon", 1e-5f)).of(Op::sqrt);
  return (x - part(3)) * factor + part(2);
}

using X = const Expression&;

RuleTable activation_rules() {
  return {
      {"Celu", formula(celu)},
      {"Clip", formula(clip)},
      {"Elu", formula([](X x) { return exponential_below_zero(x, 1); })},
      {"Gelu", formula(gelu)},
      {"HardSigmoid", formula([](X x) {
         return (x * x.attribute("alpha", 0.2f) + x.attribute("beta", 0.5f)).clamp(0, 1);
       })},
      {"HardSwish", formula([](X x) { return x * (x * (1.0f / 6) + 0.5f).clamp(0, 1); })},
      {"LeakyRelu",
       formula([](X x) { return x.is_negative().choose(x * x.attribute("alpha", 0.01f), x); })},
      {"Mish", formula([](X x) { return x * softplus(x).of(Op::tanh); })},
      {"PRelu", formula([](X x) { return x.is_negative().choose(x * x.input(1), x); })},
      {"Relu", formula([](X x) { return x.with(Op::max, x.number(0)); })},
      {"Selu", formula([](X x) {
         return exponential_below_zero(x, 1.67326319f) * x.attribute("gamma", 1.05070102f);
       })},
      {"Sigmoid", unary(Op::sigmoid)},
      {"Softplus", formula(softplus)},
      {"Softsign", formula([](X x) { return x / (x.of(Op::abs) + 1); })},
      {"Swish", formula([](X x) { return x * (x * x.attribute("alpha", 1)).of(Op::sigmoid); })},
      {"Tanh", unary(Op::tanh)},
      {"ThresholdedRelu", formula([](X x) {
         return x.attribute("alpha", 1).with(Op::less, x).choose(x, x.number(0));
       })},
  };
}

RuleTable logic_rules() {
  return {
      {"And", chained(Op::min)},
      {"Equal", chained(Op::equal)},
      {"Greater", formula([](X x) { return x.input(1).with(Op::less, x); })},
      {"GreaterOrEqual", formula([](X x) { return x.input(1).with(Op::less_equal, x); })},
      {"IsInf", formula(is_infinite)},
      {"IsNaN", formula([](X x) { return x.with(Op::equal, x).is_zero(); })},
      {"Less", chained(Op::less)},
      {"LessOrEqual", chained(Op::less_equal)},
      {"Not", formula([](X x) { return x.is_zero(); })},
      {"Or", chained(Op::max)},
      {"Where", formula([](X x) { return x.choose(x.input(1), x.input(2)); })},
      {"Xor", formula([](X x) { return x.with(Op::equal, x.input(1)).is_zero(); })},
  };
}

}  // namespace

RuleTable elementwise_rules() {
  RuleTable rules = {
      {"Abs", unary(Op::abs)},
      {"Acos", unary(Op::acos)},
      {"Add", chained(Op::add)},
      {"Asin", unary(Op::asin)},
      {"Atan", unary(Op::atan)},
      {"BatchNormalization", formula(batch_normalization)},
      {"Cast", formula(cast)},
      {"CastLike", formula(cast)},
      {"Ceil", unary(Op::ceil)},
      {"Cos", unary(Op::cos)},
      {"Cosh", formula([](X x) { return hyperbolic(x, Op::add); })},
      {"DequantizeLinear", formula(dequantize)},
      {"Div", formula([](X x) { return whole_if_integer(x / x.input(1)); })},
      {"Erf", unary(Op::erf)},
      {"Exp", unary(Op::exp)},
      {"Floor", unary(Op::floor)},
      {"Log", unary(Op::log)},
      {"Max", chained(Op::max)},
      {"Mean",
       [](const Site& site) {
         const auto count = static_cast<float>(site.node.inputs.size());
         return site.apply(Op::div, chained(Op::add)(site), site.constant(count));
       }},
      {"Min", chained(Op::min)},
      {"Mod", formula(modulo)},
      {"Mul", chained(Op::mul)},
      {"Neg", unary(Op::neg)},
      {"Pow", formula([](X x) { return whole_if_integer(x.with(Op::pow, x.input(1))); })},
      {"QuantizeLinear", formula(quantize)},
      {"Reciprocal", formula([](X x) { return x.number(1) / x; })},
      {"Round", unary(Op::round)},
      {"Sign", formula([](X x) { return x.is_positive() - x.is_negative(); })},
      {"Sin", unary(Op::sin)},
      {"Sinh", formula([](X x) { return hyperbolic(x, Op::sub); })},
      {"Sqrt", unary(Op::sqrt)},
      {"Sub", chained(Op::sub)},
      {"Sum", chained(Op::add)},
      {"Tan", formula([](X x) { return x.of(Op::sin) / x.of(Op::cos); })},
  };
  rules.merge(activation_rules());
  rules.merge(logic_rules());
  return rules;
}

}  // namespace amble::fuse

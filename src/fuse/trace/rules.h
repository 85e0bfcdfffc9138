#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuse/trace/tracer.h"

namespace amble {

using Coordinates = std::vector<Index>;

/// One element of one output of a node, for all rows: what a rule is asked to compute.
class Site {
 public:
  Site(Tracer& own_tracer, const Node& own_node, int own_output, Index own_element)
      : tracer(own_tracer), node(own_node), output(own_output), element(own_element) {}

  const ValueType& input_type(std::size_t input) const;
  const Shape& input_shape(std::size_t input) const { return input_type(input).shape; }
  const ValueType& output_type() const { return type_of(node.outputs[output]); }
  Coordinates coordinates() const;

  Value input_at(std::size_t input, Index flat) const {
    return tracer.value(node.inputs.at(input), flat);
  }
  Value input_at(std::size_t input, const Coordinates& coordinates) const;

  /// The element of an input that is broadcast to this element.
  Value operand(std::size_t input) const;

  /// The element of a 1-D input that runs along `axis` of the output, or the input's only one.
  Value along_axis(std::size_t input, std::int64_t axis) const;

  /// An input that must be constant. Empty if it is omitted.
  std::vector<std::int64_t> integers(std::size_t input) const;
  std::vector<double> numbers(std::size_t input) const;

  std::int64_t integer(std::string_view attribute, std::int64_t fallback) const {
    return node.attribute<std::int64_t>(attribute, fallback);
  }

  /// An axis of the first input, counted from the front.
  std::size_t axis(std::int64_t signed_axis) const;

  Value constant(float number) const { return tracer.builder().constant(number); }
  Value apply(Op op, Value a, Value b = 0, Value c = 0) const {
    return tracer.builder().apply(op, a, b, c);
  }
  IndexSpace& indices() const { return tracer.indices(); }

  [[noreturn]] void block(std::string reason) const { throw Blocked{&node, std::move(reason)}; }

  Tracer& tracer;
  const Node& node;
  int output;
  Index element;

 private:
  const ValueType& type_of(const std::string& tensor) const;
  const Tensor& constant_input(std::size_t input) const;
};

using Rule = std::function<Value(const Site&)>;
using RuleTable = std::map<std::string_view, Rule>;

/// Each ONNX operator that can be traced has an entry in one of these.
RuleTable elementwise_rules();
RuleTable movement_rules();
RuleTable indexing_rules();
RuleTable reduction_rules();
RuleTable linear_rules();

/// Null if the operator has no rule.
const Rule* find_rule(const Node& node);

/// The taps of one axis of a nearest or linear Resize.
std::vector<Tap> resize_taps(const Site& site, std::size_t axis);

/// The coordinates of the element of `shape` that is broadcast to `coordinates`.
Coordinates broadcast_from(const Coordinates& coordinates, const Shape& shape);

}  // namespace amble

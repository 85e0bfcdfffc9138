#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuse/trace/tracer.h"

namespace amble::fuse {

using Coordinates = std::vector<host::Index>;

/// The reason to give where Tracer::is_repeated holds.
inline constexpr const char* repeated_work = "fusing would compute its elements many times over";

/// One element of one output of a node, for all rows: what a rule is asked to compute.
class Site {
 public:
  Site(Tracer& own_tracer, const graph::Node& own_node, int own_output, host::Index own_element)
      : tracer(own_tracer), node(own_node), output(own_output), element(own_element) {}

  const graph::ValueType& input_type(std::size_t input) const;
  const Shape& input_shape(std::size_t input) const { return input_type(input).shape; }
  const graph::ValueType& output_type() const { return type_of(node.outputs[output]); }
  Coordinates coordinates() const;

  host::Value input_at(std::size_t input, host::Index flat) const {
    return tracer.value(node.inputs.at(input), flat);
  }
  host::Value input_at(std::size_t input, const Coordinates& coordinates) const;

  /// The element of an input that is broadcast to this element.
  host::Value operand(std::size_t input) const;

  /// The element of a 1-D input that runs along `axis` of the output, or the input's only one.
  host::Value along_axis(std::size_t input, std::int64_t axis) const;

  /// An input that must be constant, or the walk stops. Empty if it is not, or if it is omitted.
  std::vector<std::int64_t> integers(std::size_t input) const;
  std::vector<double> numbers(std::size_t input) const;

  std::int64_t integer(std::string_view attribute, std::int64_t fallback) const {
    return node.attribute<std::int64_t>(attribute, fallback);
  }

  /// An axis of the first input, counted from the front.
  std::size_t axis(std::int64_t signed_axis) const;

  host::Value constant(float number) const { return tracer.builder().constant(number); }
  host::Value apply(kernels::Op op, host::Value a, host::Value b = 0, host::Value c = 0) const {
    return tracer.stopped() ? tracer.placeholder() : tracer.builder().apply(op, a, b, c);
  }
  host::IndexSpace& indices() const { return tracer.indices(); }

  /// Stops the walk because this node must run densely. A rule returns the placeholder that it
  /// gets.
  host::Value block(std::string reason) const { return tracer.stop({&node, std::move(reason)}); }

  Tracer& tracer;
  const graph::Node& node;
  int output;
  host::Index element;

 private:
  const graph::ValueType& type_of(const std::string& tensor) const;
  const Tensor* constant_input(std::size_t input) const;
};

using Rule = std::function<host::Value(const Site&)>;
using RuleTable = std::map<std::string_view, Rule>;

/// Each ONNX operator that can be traced has an entry in one of these.
RuleTable elementwise_rules();
RuleTable movement_rules();
RuleTable indexing_rules();
RuleTable reduction_rules();
RuleTable linear_rules();

/// Null if the operator has no rule.
const Rule* find_rule(const graph::Node& node);

using Terms = std::vector<std::pair<host::Value, host::Value>>;

/// Whether the first parts of the terms are results of one softmax, and so share their divisor.
bool weighs_a_softmax(const Site& site, const Terms& terms);

/// The sum of the products of one or more terms. A softmax's divisor is taken out of it.
host::Value dot(const Site& site, Terms terms);

/// The taps of one axis of a nearest or linear Resize. Any other kind stops the walk.
std::vector<host::Tap> resize_taps(const Site& site, std::size_t axis);

/// The coordinates of the element of `shape` that is broadcast to `coordinates`.
Coordinates broadcast_from(const Coordinates& coordinates, const Shape& shape);

}  // namespace amble::fuse

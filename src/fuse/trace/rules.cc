#include "fuse/trace/rules.h"

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"

namespace amble::fuse {

using graph::ValueType;
using host::Value;

const ValueType& Site::type_of(const std::string& tensor) const {
  const ValueType* type = tracer.context().info(tensor).type;
  ensure(type != nullptr);
  return *type;
}

const ValueType& Site::input_type(std::size_t input) const {
  return type_of(node.inputs.at(input));
}

Coordinates Site::coordinates() const {
  return indices().coordinates(element, output_type().shape);
}

Value Site::input_at(std::size_t input, const Coordinates& coordinates) const {
  const Shape& shape = input_shape(input);
  if (shape.size() != coordinates.size()) return block("its shapes do not fit together");
  return input_at(input, indices().flat(coordinates, shape));
}

Coordinates broadcast_from(const Coordinates& coordinates, const Shape& shape) {
  Coordinates result(shape.size());
  for (std::size_t back = 1; back <= std::min(shape.size(), coordinates.size()); ++back) {
    if (shape[shape.size() - back] > 1) {
      result[shape.size() - back] = coordinates[coordinates.size() - back];
    }
  }
  return result;
}

Value Site::operand(std::size_t input) const {
  const Shape& shape = input_shape(input);
  if (shape == output_type().shape) return input_at(input, element);
  if (element_count(shape) == 1) return input_at(input, host::Index{});
  return input_at(input, broadcast_from(coordinates(), shape));
}

Value Site::along_axis(std::size_t input, std::int64_t signed_axis) const {
  const Shape& shape = input_shape(input);
  if (element_count(shape) == 1) return input_at(input, host::Index{});
  if (shape.size() != 1) return block("it has parameters in blocks");
  return input_at(input, coordinates()[axis(signed_axis)]);
}

const Tensor* Site::constant_input(std::size_t input) const {
  if (!node.has_input(input)) return nullptr;
  const Tensor* tensor = tracer.context().info(node.inputs[input]).constant;
  if (tensor == nullptr) block(text("its input '{}' is not constant", node.inputs[input]));
  return tensor;
}

std::vector<std::int64_t> Site::integers(std::size_t input) const {
  const Tensor* tensor = constant_input(input);
  return tensor != nullptr ? to_integers(*tensor) : std::vector<std::int64_t>();
}

std::vector<double> Site::numbers(std::size_t input) const {
  const Tensor* tensor = constant_input(input);
  return tensor != nullptr ? to_doubles(*tensor) : std::vector<double>();
}

std::size_t Site::axis(std::int64_t signed_axis) const {
  const auto rank = std::ssize(input_shape(0));
  return host::counting(rank).at(signed_axis < 0 ? signed_axis + rank : signed_axis);
}

const Rule* find_rule(const graph::Node& node) {
  static const RuleTable rules = [] {
    RuleTable all = elementwise_rules();
    all.merge(movement_rules());
    all.merge(indexing_rules());
    all.merge(reduction_rules());
    all.merge(linear_rules());
    return all;
  }();
  const auto found = rules.find(node.op);
  return node.domain.empty() && found != rules.end() ? &found->second : nullptr;
}

}  // namespace amble::fuse

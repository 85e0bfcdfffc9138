#include "graph/replacement.h"

#include "base/element.h"
#include "base/error.h"

namespace amble::graph {

std::string Replacement::add(std::string op, std::vector<std::string> inputs,
                             Attributes attributes) {
  std::string output = names_.fresh(text("{}_{}", replaced_.outputs[0], op));
  nodes_.push_back({.op = std::move(op),
                    .inputs = std::move(inputs),
                    .outputs = {output},
                    .attributes = std::move(attributes),
                    .name = replaced_.name});
  return output;
}

std::string Replacement::number(ElementType type, double value) {
  return add("Constant", {}, {{"value", make_tensor(type, {}, {value})}});
}

std::string Replacement::integers(const Shape& values) {
  const std::vector<double> numbers(values.begin(), values.end());
  return add("Constant", {},
             {{"value", make_tensor(ElementType::int64, {std::ssize(values)}, numbers)}});
}

std::string Replacement::mean(const std::string& x, const Shape& axes, bool keep_axes) {
  const std::int64_t keepdims = keep_axes ? 1 : 0;
  if (opset_ < 18) return add("ReduceMean", {x}, {{"axes", axes}, {"keepdims", keepdims}});
  return add("ReduceMean", {x, integers(axes)}, {{"keepdims", keepdims}});
}

std::string Replacement::clip(const std::string& x, ElementType type, float lowest, float highest) {
  if (opset_ < 11) return add("Clip", {x}, {{"min", lowest}, {"max", highest}});
  return add("Clip", {x, number(type, lowest), number(type, highest)});
}

std::string Replacement::crop(const std::string& x, const Shape& ends) {
  const Shape starts(ends.size());
  if (opset_ < 10) return add("Slice", {x}, {{"starts", starts}, {"ends", ends}});
  return add("Slice", {x, integers(starts), integers(ends)});
}

void Replacement::set_output(std::size_t index, const std::string& value) {
  if (index >= replaced_.outputs.size() || replaced_.outputs[index].empty()) return;
  if (nodes_.empty() || nodes_.back().outputs[0] != value) add("Identity", {value});
  nodes_.back().outputs[0] = replaced_.outputs[index];
}

}  // namespace amble::graph

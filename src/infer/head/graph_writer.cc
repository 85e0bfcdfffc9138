#include "infer/head/graph_writer.h"

#include <utility>

#include "base/element.h"
#include "graph/normalise.h"

namespace amble::infer {
namespace {

graph::Graph with_inputs(const std::vector<TensorSpec>& inputs) {
  graph::Graph graph{.opsets = {{"", graph::oldest_opset}}};
  graph.inputs.reserve(inputs.size());
  for (const TensorSpec& input : inputs) {
    graph.inputs.push_back(input.name);
    graph.types[input.name] = {ElementType::float32, input.shape};
  }
  return graph;
}

}  // namespace

GraphWriter::GraphWriter(const std::vector<TensorSpec>& inputs)
    : graph_(with_inputs(inputs)), names_(graph_) {}

std::string GraphWriter::node(const std::string& op, std::vector<std::string> inputs,
                              decltype(graph::Node::attributes) attributes) {
  std::string name = names_.fresh("head/" + op);
  graph_.nodes.push_back({.op = op,
                          .inputs = std::move(inputs),
                          .outputs = {name},
                          .attributes = std::move(attributes)});
  return name;
}

std::string GraphWriter::constant(Tensor value) {
  std::string name = names_.fresh("head/constant");
  graph_.set_constant(name, std::move(value));
  return name;
}

std::string GraphWriter::floats(const Shape& shape, const std::vector<double>& values) {
  return constant(make_tensor(ElementType::float32, shape, values));
}

std::string GraphWriter::integers(const Shape& values) {
  return constant(
      make_tensor(ElementType::int64, {std::ssize(values)}, {values.begin(), values.end()}));
}

std::string GraphWriter::reshape(const std::string& value, const Shape& shape) {
  return node("Reshape", {value, integers(shape)});
}

std::string GraphWriter::transpose(const std::string& value, const Shape& order) {
  return node("Transpose", {value}, {{"perm", order}});
}

std::string GraphWriter::slice(const std::string& value, std::int64_t axis, std::int64_t first,
                               std::int64_t count) {
  return node("Slice", {value, integers({first}), integers({first + count}), integers({axis})});
}

std::string GraphWriter::concat(const std::vector<std::string>& values, std::int64_t axis) {
  return values.size() == 1 ? values[0] : node("Concat", values, {{"axis", axis}});
}

std::string GraphWriter::sum(const std::string& value, std::int64_t axis) {
  return node("ReduceSum", {value, integers({axis})});
}

std::string GraphWriter::output(const std::string& value, const std::string& name) {
  graph_.outputs.push_back(names_.fresh(name));
  graph_.nodes.push_back({.op = "Identity", .inputs = {value}, .outputs = {graph_.outputs.back()}});
  return graph_.outputs.back();
}

graph::Graph GraphWriter::finished() const {
  return graph::normalised(graph_);
}

}  // namespace amble::infer

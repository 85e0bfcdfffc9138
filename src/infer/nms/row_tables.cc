#include "infer/nms/row_tables.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/element.h"
#include "base/shape.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;

constexpr std::int64_t onnx_float = 1;

// Appends nodes that each read the one before.
class Chain {
 public:
  Chain(Graph& graph, graph::NameSet& names, std::string prefix, std::string start)
      : graph_(graph), names_(names), prefix_(std::move(prefix)), last_(std::move(start)) {}

  // `integers`, if there are any, become the node's second input.
  void add(Node node, const std::vector<std::int64_t>& integers = {}) {
    node.inputs = {last_};
    if (!integers.empty()) {
      node.inputs.push_back(names_.fresh(prefix_ + "/integers"));
      graph_.set_constant(node.inputs[1], make_tensor(ElementType::int64, {std::ssize(integers)},
                                                      {integers.begin(), integers.end()}));
    }
    last_ = names_.fresh(prefix_ + "/" + node.op);
    node.outputs = {last_};
    graph_.nodes.push_back(std::move(node));
  }

  const std::string& last() const { return last_; }

 private:
  Graph& graph_;
  graph::NameSet& names_;
  std::string prefix_;
  std::string last_;
};

// The table of columns that share their tensor and stride.
std::string append_part(Graph& graph, graph::NameSet& names, const std::string& prefix,
                        std::span<const TensorColumn> columns, std::int64_t rows) {
  const graph::ValueType type = graph.types.at(columns[0].tensor);
  const std::int64_t inner = columns[0].stride;
  const std::int64_t outer = element_count(type.shape) / (rows * inner);
  std::vector<std::int64_t> places;
  places.reserve(columns.size());
  bool takes_all = std::ssize(columns) == outer * inner;
  for (const TensorColumn& column : columns) {
    places.push_back(column.first / (rows * inner) * inner + column.first % inner);
    takes_all = takes_all && places.back() + 1 == std::ssize(places);
  }
  Chain chain(graph, names, prefix, columns[0].tensor);
  if (outer > 1) {
    chain.add({"Reshape"}, {outer, rows, inner});
    chain.add({.op = "Transpose", .attributes = {{"perm", Shape{1, 0, 2}}}});
  }
  const Shape table = {1, rows, outer * inner};
  if (outer > 1 || type.shape != table) chain.add({"Reshape"}, table);
  if (!takes_all) chain.add({.op = "Gather", .attributes = {{"axis", std::int64_t{2}}}}, places);
  if (type.type != ElementType::float32) {
    chain.add({.op = "Cast", .attributes = {{"to", onnx_float}}});
  }
  return chain.last();
}

}  // namespace

bool is_regular(const Graph& graph, const TensorColumn& column, std::int64_t rows) {
  const graph::ValueType* type = graph.fixed_type(column.tensor);
  if (type == nullptr || column.stride < 1 || column.first < 0) return false;
  const std::int64_t size = element_count(type->shape);
  return size % (rows * column.stride) == 0 && column.first < size &&
         column.first / column.stride % rows == 0;
}

std::string append_table(Graph& graph, graph::NameSet& names, const std::string& name,
                         std::span<const TensorColumn> columns, std::int64_t rows) {
  std::vector<std::string> parts;
  while (!columns.empty()) {
    const auto differs = [&](const TensorColumn& column) {
      return column.tensor != columns[0].tensor || column.stride != columns[0].stride;
    };
    const auto count = std::ranges::find_if(columns, differs) - columns.begin();
    parts.push_back(append_part(graph, names, name, columns.first(count), rows));
    columns = columns.subspan(count);
  }
  Node last = {.op = "Identity", .inputs = parts, .outputs = {names.fresh(name)}};
  if (parts.size() > 1) {
    last.op = "Concat";
    last.attributes["axis"] = std::int64_t{2};
  }
  graph.nodes.push_back(last);
  return last.outputs[0];
}

}  // namespace amble::infer

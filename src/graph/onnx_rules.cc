#include "graph/onnx_rules.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "graph/operands.h"
#include "graph/operators.h"
#include "graph/proto.h"
#include "graph/screen.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

void add_inferred(Graph& graph, const Node& node, const onnx::ValueInfoProto& value) {
  const std::optional<ValueType> type = from_proto(value.type());
  if (!type) return;
  // Exporters write -1 for an open size, which a subgraph's output hands on.
  const bool computed = !has_subgraphs(node);
  for (const auto& dimension : value.type().tensor_type().shape().dim()) {
    if (computed && dimension.dim_value() < 0) {
      fail_operands(graph, node, "a size would be negative");
    }
  }
  checked_bytes(*type, value.name());
  graph.types[value.name()] = *type;
}

void rename_in(onnx::GraphProto& graph, const std::map<std::string, std::string>& names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (auto& value : *values) rename(*value.mutable_name());
  }
  for (auto& constant : *graph.mutable_initializer()) rename(*constant.mutable_name());
  for (auto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) rename_in(*attribute.mutable_g(), names);
    }
  }
}

}  // namespace

void infer_types(Graph& graph, const Node& node) {
  check_before_inference(graph, node);
  const std::vector<std::string> reads = node.reads();
  onnx::GraphProto proto;
  for (const std::string& name : std::set(reads.begin(), reads.end())) {
    if (!graph.types.contains(name)) return;
    const Tensor* constant = graph.constant(name);
    if (constant != nullptr && constant->bytes.size() <= small_constant_bytes) {
      to_proto(*constant, name, *proto.add_initializer());
    }
    declare(graph, name, *proto.add_input());
  }
  to_proto(node, *proto.add_node());
  const std::unordered_map<std::string, int> opsets(graph.opsets.begin(), graph.opsets.end());
  try {
    onnx::shape_inference::InferShapes(&proto, opsets, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(true, 1));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const std::size_t tag = message.rfind("Error] ");
    fail_operands(graph, node, tag == message.npos ? message : message.substr(tag + 7));
  }
  for (const auto& value : proto.value_info()) add_inferred(graph, node, value);
  check_after_inference(graph, node);
}

std::int64_t newest_opset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

Graph subgraph_of(const Node& node, const std::string& attribute) {
  onnx::AttributeProto proto;
  ensure(proto.ParseFromString(node.attribute(attribute, OpaqueAttribute{}).bytes));
  return from_proto(*proto.mutable_g());
}

void rename_in_subgraphs(Node& node, const std::map<std::string, std::string>& names) {
  for (auto& [key, value] : node.attributes) {
    auto* opaque = std::get_if<OpaqueAttribute>(&value);
    onnx::AttributeProto proto;
    if (opaque == nullptr || !proto.ParseFromString(opaque->bytes) || !proto.has_g()) continue;
    rename_in(*proto.mutable_g(), names);
    opaque->bytes = proto.SerializeAsString();
  }
}

void edit_subgraphs(Node& node, const std::function<std::vector<Node>(std::vector<Node>)>& edit) {
  for (auto& [key, value] : node.attributes) {
    auto* opaque = std::get_if<OpaqueAttribute>(&value);
    onnx::AttributeProto proto;
    if (opaque == nullptr || !proto.ParseFromString(opaque->bytes) || !proto.has_g()) continue;
    std::vector<Node> nodes;
    nodes.reserve(proto.g().node_size());
    for (const onnx::NodeProto& inner : proto.g().node()) nodes.push_back(from_proto(inner));
    proto.mutable_g()->clear_node();
    for (const Node& inner : edit(std::move(nodes))) {
      to_proto(inner, *proto.mutable_g()->add_node());
    }
    opaque->bytes = proto.SerializeAsString();
  }
}

void check_nodes(const std::vector<Node>& nodes, std::int64_t opset) {
  onnx::GraphProto proto;
  for (const Node& node : nodes) to_proto(node, *proto.add_node());
  screen_nodes(proto);
  onnx::checker::CheckerContext context;
  context.set_ir_version(onnx::IR_VERSION);
  context.set_opset_imports({{"", static_cast<int>(opset)}});
  for (const onnx::NodeProto& node : proto.node()) {
    onnx::checker::check_node(node, context, onnx::checker::LexicalScopeContext());
  }
}

void check_graph(const Graph& graph) {
  try {
    onnx::checker::check_model(to_proto(graph), true);
  } catch (const std::exception& error) {
    fail(ErrorCode::bad_model, "the graph is not valid ONNX: {}", error.what());
  }
}

}  // namespace amble::graph

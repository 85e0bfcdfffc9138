#include "graph/onnx_rules.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/proto.h"

namespace amble {
namespace {

// Larger constants are weights, whose values bear on neither shapes nor opsets.
constexpr std::size_t small_constant_bytes = 1024;

[[noreturn]] void fail_node(const Graph& graph, const Node& node, std::string_view cause) {
  std::vector<std::string> types;
  for (const std::string& name : node.reads()) types.push_back(graph.types.at(name).describe());
  fail(ErrorCode::bad_model,
       "{} cannot take ({}): {}; check the model and the shapes of its inputs", node.label(),
       join(types), cause);
}

// What ONNX's inference divides by, or takes on trust.
void check_attributes(const Graph& graph, const Node& node) {
  if (!node.domain.empty()) return;
  for (const char* key : {"strides", "dilations", "kernel_shape", "group", "blocksize"}) {
    const Shape values = node.attribute(key, Shape{node.attribute<std::int64_t>(key, 1)});
    if (std::ranges::any_of(values, [](std::int64_t value) { return value < 1; })) {
      fail_node(graph, node, text("its '{}' must be positive", key));
    }
  }
}

void check_outputs(const Graph& graph, const Node& node) {
  for (const std::string& name : node.outputs) {
    if (const ValueType* type = graph.fixed_type(name)) element_count(type->shape, name);
  }
  if (!node.is("Reshape")) return;
  const ValueType* from = graph.fixed_type(node.inputs[0]);
  const ValueType* to = graph.fixed_type(node.outputs[0]);
  if (from != nullptr && to != nullptr && element_count(from->shape) != element_count(to->shape)) {
    fail_node(graph, node, text("that does not fill {}", shape_text(to->shape)));
  }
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
  check_attributes(graph, node);
  to_proto(node, *proto.add_node());
  const std::unordered_map<std::string, int> opsets(graph.opsets.begin(), graph.opsets.end());
  try {
    onnx::shape_inference::InferShapes(&proto, opsets, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(true, 1));
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const std::size_t tag = message.rfind("Error] ");
    fail_node(graph, node, tag == message.npos ? message : message.substr(tag + 7));
  }
  for (const auto& value : proto.value_info()) {
    if (const auto type = from_proto(value.type())) graph.types[value.name()] = *type;
  }
  check_outputs(graph, node);
}

Graph convert_opset(const Graph& graph, std::int64_t version) {
  Graph bare = graph;
  for (const auto& [name, value] : graph.constants) {
    if (value->bytes.size() <= small_constant_bytes) continue;
    bare.constants.erase(name);
    bare.inputs.push_back(name);
  }
  onnx::ModelProto model = to_proto(bare);
  try {
    model = onnx::version_conversion::ConvertVersion(model, static_cast<int>(version));
  } catch (const std::exception& error) {
    fail(ErrorCode::unsupported, "opset {} cannot be converted to {} ({}); export it at opset {}",
         graph.opsets.at(""), version, error.what(), version);
  }
  Graph converted = from_proto(*model.mutable_graph());
  // A node that the conversion adds is named after its output.
  std::map<std::string, std::string> names;
  for (const Node& node : graph.nodes) names[node.outputs[0]] = node.name;
  for (Node& node : converted.nodes) {
    node.name = names.try_emplace(node.outputs[0], node.outputs[0]).first->second;
  }
  converted.inputs = graph.inputs;
  converted.constants.insert(graph.constants.begin(), graph.constants.end());
  converted.opsets = graph.opsets;
  converted.opsets[""] = version;
  converted.metadata = graph.metadata;
  return converted;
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

void check_graph(const Graph& graph) {
  try {
    onnx::checker::check_model(to_proto(graph), true);
  } catch (const std::exception& error) {
    fail(ErrorCode::bad_model, "the graph is not valid ONNX: {}", error.what());
  }
}

}  // namespace amble

#include "graph/onnx_rules.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "graph/edit.h"
#include "graph/operands.h"
#include "graph/operators.h"
#include "graph/proto.h"
#include "graph/value_size.h"

namespace amble {
namespace {

// Larger constants are weights, whose values bear on neither shapes nor opsets.
constexpr std::size_t small_constant_bytes = 1024;
// The time that ONNX's converter takes grows with the square of the nodes that it is given.
constexpr std::size_t nodes_per_conversion = 500;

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

// Some of the graph's nodes as a model, with every type stated, since some conversions need them.
// `wanted` holds the values that later nodes or the caller read.
onnx::ModelProto piece_of(const Graph& graph, std::span<const Node> nodes,
                          const std::set<std::string>& wanted) {
  Graph piece{.nodes = {nodes.begin(), nodes.end()}, .opsets = graph.opsets};
  std::set<std::string> known;
  for (const Node& node : nodes) {
    for (const std::string& name : node.reads()) {
      if (!known.insert(name).second) continue;
      const Tensor* constant = graph.constant(name);
      if (constant != nullptr && constant->bytes.size() <= small_constant_bytes) {
        piece.constants[name] = graph.constants.at(name);
      } else {
        piece.inputs.push_back(name);
      }
    }
    for (const std::string& name : node.outputs) {
      known.insert(name);
      if (wanted.contains(name)) piece.outputs.push_back(name);
    }
  }
  for (const std::string& name : known) {
    if (graph.types.contains(name)) piece.types[name] = graph.types.at(name);
  }
  onnx::ModelProto model = to_proto(piece);
  model.mutable_graph()->clear_value_info();
  for (const auto& [name, type] : piece.types) {
    declare(piece, name, *model.mutable_graph()->add_value_info());
  }
  return model;
}

// What the conversion adds gets fresh names, and a node that it adds is named after its output.
Graph converted_piece(const onnx::ModelProto& piece, std::int64_t version, NameSet& names) {
  onnx::ModelProto model = onnx::version_conversion::ConvertVersion(piece, version);
  Graph converted = from_proto(*model.mutable_graph());
  std::map<std::string, std::string> writers;
  for (const auto& constant : piece.graph().initializer()) writers[constant.name()] = "";
  for (const auto& node : piece.graph().node()) {
    for (const std::string& name : node.output()) writers[name] = node.name();
  }
  std::map<std::string, std::string> added;
  const auto name_of = [&](const std::string& value) {
    return writers.contains(value) ? writers[value] : added[value] = names.fresh(value);
  };
  for (const auto& [name, value] : converted.constants) name_of(name);
  for (Node& node : converted.nodes) {
    for (const std::string& name : std::views::reverse(node.outputs)) node.name = name_of(name);
  }
  rename_values(converted, added);
  return converted;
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
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const std::size_t tag = message.rfind("Error] ");
    fail_operands(graph, node, tag == message.npos ? message : message.substr(tag + 7));
  }
  for (const auto& value : proto.value_info()) add_inferred(graph, node, value);
  check_after_inference(graph, node);
}

Graph convert_opset(const Graph& graph, std::int64_t version) {
  Graph converted = graph;
  converted.opsets[""] = version;
  converted.nodes.clear();
  NameSet names(graph);
  std::set<std::string> wanted(graph.outputs.begin(), graph.outputs.end());
  // From the last piece to the first, so that it is known what each must hand on.
  for (std::span<const Node> rest = graph.nodes; !rest.empty();) {
    const std::span<const Node> nodes = rest.last(std::min(rest.size(), nodes_per_conversion));
    rest = rest.first(rest.size() - nodes.size());
    try {
      Graph piece = converted_piece(piece_of(graph, nodes, wanted), version, names);
      converted.nodes.insert(converted.nodes.end(), piece.nodes.rbegin(), piece.nodes.rend());
      converted.constants.merge(piece.constants);
      wanted.insert(piece.inputs.begin(), piece.inputs.end());
    } catch (const std::exception& error) {
      fail(ErrorCode::unsupported, "opset {} cannot be converted to {} ({}); export it at opset {}",
           graph.opsets.at(""), version, error.what(), version);
    }
  }
  std::ranges::reverse(converted.nodes);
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

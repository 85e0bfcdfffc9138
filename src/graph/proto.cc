#include "graph/proto.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "base/error.h"
#include "graph/onnx_rules.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

// In the order of ElementType.
constexpr std::array<int, 11> type_codes = {
    TensorProto::INT8,  TensorProto::UINT8,   TensorProto::INT16,    TensorProto::UINT16,
    TensorProto::INT32, TensorProto::FLOAT16, TensorProto::BFLOAT16, TensorProto::FLOAT,
    TensorProto::INT64, TensorProto::DOUBLE,  TensorProto::BOOL};

// Calls `action` with the field that holds elements of the type, if they are not raw data.
template <typename Action>
void with_typed_field(const TensorProto& proto, ElementType type, const Action& action) {
  if (type == ElementType::float32) return action(proto.float_data());
  if (type == ElementType::float64) return action(proto.double_data());
  if (type == ElementType::int64) return action(proto.int64_data());
  action(proto.int32_data());
}

std::vector<std::byte> payload(const TensorProto& proto, ElementType type) {
  const Bytes raw = std::as_bytes(std::span(proto.raw_data()));
  std::vector<std::byte> bytes(raw.begin(), raw.end());
  if (proto.has_raw_data()) return bytes;
  // A typed field holds narrow elements in the low bytes of wider ones.
  const std::size_t size = element_size(type);
  with_typed_field(proto, type, [&](const auto& field) {
    bytes.resize(field.size() * size);
    for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * size], &field.Get(i), size);
  });
  return bytes;
}

Attribute attribute_of(const AttributeProto& proto) {
  switch (proto.type()) {
    case AttributeProto::INT:
      return proto.i();
    case AttributeProto::FLOAT:
      return proto.f();
    case AttributeProto::STRING:
      return proto.s();
    case AttributeProto::INTS:
      return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::TENSOR:
      if (from_onnx_type_code(proto.t().data_type())) return graph::from_proto(proto.t());
      [[fallthrough]];
    default:
      return OpaqueAttribute{proto.SerializeAsString()};
  }
}

void to_proto(const Attribute& value, AttributeProto& proto) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* string = std::get_if<std::string>(&value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*string);
  } else if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&value)) {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    proto.set_type(AttributeProto::FLOATS);
    proto.mutable_floats()->Add(reals->begin(), reals->end());
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    proto.set_type(AttributeProto::TENSOR);
    graph::to_proto(*tensor, "", *proto.mutable_t());
  } else {
    ensure(proto.ParseFromString(std::get<OpaqueAttribute>(value).bytes));
  }
}

}  // namespace

std::set<std::string> captures_of(const onnx::NodeProto& node) {
  std::set<std::string> captures;
  for (const AttributeProto& attribute : node.attribute()) {
    const onnx::GraphProto& body = attribute.g();
    std::set<std::string> read;
    for (const auto& output : body.output()) read.insert(output.name());
    for (const auto& inner : body.node()) {
      read.insert(inner.input().begin(), inner.input().end());
      read.merge(captures_of(inner));
    }
    for (const auto& input : body.input()) read.erase(input.name());
    for (const auto& constant : body.initializer()) read.erase(constant.name());
    for (const auto& inner : body.node()) {
      for (const std::string& output : inner.output()) read.erase(output);
    }
    captures.merge(read);
  }
  captures.erase("");
  return captures;
}

Node from_proto(const onnx::NodeProto& proto) {
  const std::set<std::string> captures = captures_of(proto);
  Node node{.op = proto.op_type(),
            .inputs = {proto.input().begin(), proto.input().end()},
            .outputs = {proto.output().begin(), proto.output().end()},
            .name = proto.name(),
            .domain = proto.domain(),
            .captures = {captures.begin(), captures.end()}};
  for (const AttributeProto& attribute : proto.attribute()) {
    node.attributes[attribute.name()] = attribute_of(attribute);
  }
  return node;
}

std::int64_t ir_version(std::int64_t opset) {
  if (opset <= 18) return 8;
  if (opset <= 20) return 9;
  return opset <= 22 ? 10 : std::min<std::int64_t>(opset - 12, onnx::IR_VERSION);
}

int onnx_type_code(ElementType type) {
  return type_codes[static_cast<std::size_t>(type)];
}

std::optional<ElementType> from_onnx_type_code(std::int64_t code) {
  const auto found = std::ranges::find(type_codes, code);
  if (found == type_codes.end()) return std::nullopt;
  return static_cast<ElementType>(found - type_codes.begin());
}

ValueType type_of(const TensorProto& proto) {
  const std::optional<ElementType> type = from_onnx_type_code(proto.data_type());
  if (!type) {
    fail(ErrorCode::unsupported,
         "constant '{}' has type {}, which Amble does not read; export the model in float32",
         proto.name(),
         TensorProto::DataType_IsValid(proto.data_type())
             ? TensorProto::DataType_Name(proto.data_type())
             : std::to_string(proto.data_type()));
  }
  ValueType value = {*type, {proto.dims().begin(), proto.dims().end()}};
  if (value.fixed()) return value;
  fail(ErrorCode::bad_model, "constant '{}' has a negative size; export it again", proto.name());
}

void require_payload(const TensorProto& proto, std::uint64_t bytes) {
  const ValueType type = type_of(proto);
  const std::uint64_t size = checked_bytes(type, proto.name());
  if (bytes == size) return;
  fail(ErrorCode::bad_model, "constant '{}' holds {} bytes, but {} takes {}; export it again",
       proto.name(), bytes, type.describe(), size);
}

void require_payload(const TensorProto& proto) {
  if (proto.has_raw_data()) return require_payload(proto, proto.raw_data().size());
  const ElementType type = type_of(proto).type;
  const std::uint64_t size = element_size(type);
  with_typed_field(proto, type,
                   [&](const auto& field) { require_payload(proto, field.size() * size); });
}

Tensor from_proto(const TensorProto& proto) {
  require_payload(proto);
  const ValueType type = type_of(proto);
  return {proto.name(), type.type, type.shape, payload(proto, type.type)};
}

std::optional<ValueType> from_proto(const onnx::TypeProto& proto) {
  const std::optional<ElementType> type = from_onnx_type_code(proto.tensor_type().elem_type());
  if (!type || !proto.tensor_type().has_shape()) return std::nullopt;
  ValueType value{*type, {}};
  for (const auto& dimension : proto.tensor_type().shape().dim()) {
    const bool known = dimension.has_dim_value() && dimension.dim_value() >= 0;
    value.shape.push_back(known ? dimension.dim_value() : -1);
  }
  return value;
}

Graph from_proto(onnx::GraphProto& proto) {
  Graph graph;
  for (const auto* values : {&proto.value_info(), &proto.output(), &proto.input()}) {
    for (const auto& value : *values) {
      if (const auto type = from_proto(value.type())) graph.types[value.name()] = *type;
    }
  }
  for (TensorProto& constant : *proto.mutable_initializer()) {
    graph.set_constant(constant.name(), from_proto(constant));
    TensorProto().Swap(&constant);
  }
  for (const auto& input : proto.input()) {
    if (!graph.constants.contains(input.name())) graph.inputs.push_back(input.name());
  }
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  for (const auto& node : proto.node()) graph.nodes.push_back(from_proto(node));
  return graph;
}

void to_proto(const Tensor& tensor, const std::string& name, TensorProto& proto) {
  proto.set_name(name);
  proto.set_data_type(onnx_type_code(tensor.type));
  proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
  const auto* bytes = reinterpret_cast<const char*>(tensor.bytes.data());
  proto.mutable_raw_data()->assign(bytes, bytes + tensor.bytes.size());
}

void to_proto(const Node& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.op);
  proto.set_name(node.name);
  proto.set_domain(node.domain);
  proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = *proto.add_attribute();
    to_proto(value, attribute);
    attribute.set_name(name);
  }
}

void declare(const Graph& graph, const std::string& name, onnx::ValueInfoProto& proto) {
  proto.set_name(name);
  const auto found = graph.types.find(name);
  if (found == graph.types.end()) return;
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx_type_code(found->second.type));
  auto& shape = *type.mutable_shape();
  for (const std::int64_t size : found->second.shape) {
    auto& dimension = *shape.add_dim();
    if (size >= 0) dimension.set_dim_value(size);
  }
}

onnx::ModelProto to_proto(const Graph& graph) {
  onnx::ModelProto model;
  model.set_producer_name("amble");
  std::map<std::string, std::int64_t> opsets = graph.opsets;
  model.set_ir_version(ir_version(opsets.try_emplace("", oldest_opset).first->second));
  for (const auto& [domain, version] : opsets) {
    auto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  for (const auto& [key, value] : graph.metadata) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("graph");
  for (const std::string& name : graph.inputs) declare(graph, name, *proto.add_input());
  for (const std::string& name : graph.outputs) declare(graph, name, *proto.add_output());
  for (const auto& [name, value] : graph.constants) {
    to_proto(*value, name, *proto.add_initializer());
  }
  std::set<std::string> node_names;
  for (const Node& node : graph.nodes) {
    onnx::NodeProto& written = *proto.add_node();
    to_proto(node, written);
    // ONNX Runtime refuses two nodes of one name.
    if (!node_names.insert(node.name).second) written.clear_name();
    // A reader cannot infer the outputs of another domain's operator.
    if (node.domain.empty()) continue;
    for (const std::string& name : node.outputs) {
      if (graph.types.contains(name)) declare(graph, name, *proto.add_value_info());
    }
  }
  return model;
}

}  // namespace amble::graph

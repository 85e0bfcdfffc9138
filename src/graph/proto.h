#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "graph/graph.h"

// Between ONNX's messages and plain values. Only this layer may include it.
namespace amble::graph {

/// Throws if Amble lacks the element type, or a size is negative.
ValueType type_of(const onnx::TensorProto& proto);

/// Throws unless the tensor's type and shape take that many bytes, or as many as it holds.
void require_payload(const onnx::TensorProto& proto, std::uint64_t bytes);
void require_payload(const onnx::TensorProto& proto);

Tensor from_proto(const onnx::TensorProto& proto);

/// Nothing for a value that is not a tensor of known rank and of one of Amble's element types.
std::optional<ValueType> from_proto(const onnx::TypeProto& proto);

Node from_proto(const onnx::NodeProto& proto);

/// The values of the graphs around it that the node's subgraphs read.
std::set<std::string> captures_of(const onnx::NodeProto& node);

/// The oldest version of the file format that knows the opset.
std::int64_t ir_version(std::int64_t opset);

/// The types are the declared ones. Empties the initializers, so that weights are held once.
Graph from_proto(onnx::GraphProto& proto);

void to_proto(const Tensor& tensor, const std::string& name, onnx::TensorProto& proto);
void to_proto(const Node& node, onnx::NodeProto& proto);
onnx::ModelProto to_proto(const Graph& graph);

/// Names a value, with its type if the graph knows it.
void declare(const Graph& graph, const std::string& name, onnx::ValueInfoProto& proto);

}  // namespace amble::graph

#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <optional>
#include <string>

#include "graph/graph.h"

// Between ONNX's messages and plain values. For this layer's sources only.
namespace amble {

Tensor from_proto(const onnx::TensorProto& proto);

/// Nothing for a value that is not a tensor of known rank and of one of Amble's element types.
std::optional<ValueType> from_proto(const onnx::TypeProto& proto);

/// The types are the declared ones. Empties the initializers, so that weights are held once.
Graph from_proto(onnx::GraphProto& proto);

void to_proto(const Tensor& tensor, const std::string& name, onnx::TensorProto& proto);
void to_proto(const Node& node, onnx::NodeProto& proto);
onnx::ModelProto to_proto(const Graph& graph);

/// Names a value, with its type if the graph knows it.
void declare(const Graph& graph, const std::string& name, onnx::ValueInfoProto& proto);

/// Reads the tensors that the model keeps in other files. `path` is the model's, or empty for a
/// model in memory, which may have none.
void load_external_data(onnx::ModelProto& model, const std::filesystem::path& path);

}  // namespace amble

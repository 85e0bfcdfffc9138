#pragma once

#include <onnx/onnx_pb.h>

#include <string_view>
#include <vector>

// What must be refused before protobuf or the ONNX library sees it, because they would take it on
// trust and crash, or fill the memory. Whether a model is valid is left to ONNX's checker. Each
// function throws, or returns having changed nothing. Only this layer may include it.
namespace amble::graph {

/// Bounds what parsing would allocate, and how deep it would recurse.
void screen_text(std::string_view code);
void screen_binary(std::string_view bytes);

/// Bounds the nodes, depth and bytes that inlining the model's functions would give.
void screen_inlining(const onnx::ModelProto& model);

/// Checks the names and attributes of an inlined graph and of its subgraphs.
void screen_nodes(const onnx::GraphProto& graph);

/// Every tensor of the model's graphs, attributes and functions. Refuses sparse ones.
std::vector<onnx::TensorProto*> tensors_of(onnx::ModelProto& model);

}  // namespace amble::graph

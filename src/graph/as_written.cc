#include "graph/as_written.h"

#include <onnx/common/constants.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "base/files.h"
#include "graph/grid.h"
#include "graph/inputs.h"
#include "graph/node_order.h"
#include "graph/parse_model.h"
#include "graph/proto.h"
#include "graph/screen.h"
#include "graph/session.h"

namespace amble::graph {
namespace {

constexpr int oldest_runtime_opset = 7;

Graph ends_of(const onnx::GraphProto& proto) {
  std::set<std::string> constants;
  for (const onnx::TensorProto& constant : proto.initializer()) constants.insert(constant.name());
  Graph ends;
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (constants.contains(input.name())) continue;
    ends.inputs.push_back(input.name());
    if (const auto type = from_proto(input.type())) ends.types[input.name()] = *type;
  }

  return ends;
}

// The types that a file states for other values may not hold for these inputs, and compute nothing.
void set_inputs(onnx::GraphProto& proto, const Graph& ends) {
  for (onnx::ValueInfoProto& input : *proto.mutable_input()) {
    const std::string name = input.name();
    if (!ends.types.contains(name)) continue;
    input.Clear();
    declare(ends, name, input);
  }
  for (const auto& [name, value] : ends.constants) to_proto(*value, name, *proto.add_initializer());
  proto.clear_value_info();
}

// The other nodes may be ones that ONNX Runtime lacks, such as a vendor's NMS.
void keep_only_needed(onnx::GraphProto& proto, Graph& ends) {
  proto.clear_output();
  for (const std::string& name : ends.outputs) proto.add_output()->set_name(name);
  sort_nodes(proto);
  std::set<std::string> needed(ends.outputs.begin(), ends.outputs.end());
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  google::protobuf::RepeatedPtrField<onnx::NodeProto> kept;
  for (int index = proto.node_size() - 1; index >= 0; --index) {
    onnx::NodeProto& node = *proto.mutable_node(index);
    if (std::ranges::none_of(node.output(), is_needed)) continue;
    needed.insert(node.input().begin(), node.input().end());
    needed.merge(captures_of(node));
    // ONNX Runtime refuses two nodes of one name.
    node.clear_name();
    kept.Add()->Swap(&node);
  }
  std::reverse(kept.pointer_begin(), kept.pointer_end());
  proto.mutable_node()->Swap(&kept);
  std::erase_if(ends.inputs, std::not_fn(is_needed));
  for (int index = proto.input_size() - 1; index >= 0; --index) {
    if (!is_needed(proto.input(index).name())) proto.mutable_input()->DeleteSubrange(index, 1);
  }
}

void replace_grids(onnx::GraphProto& proto) {
  for (int index = proto.node_size() - 1; index >= 0; --index) {
    if (proto.node(index).domain() != "amble" || proto.node(index).op_type() != "Grid") continue;
    const Node grid = from_proto(proto.node(index));
    const std::vector<Tensor> values = evaluate_grid(grid, {});
    for (std::size_t i = 0; i < values.size(); ++i) {
      to_proto(values[i], grid.outputs[i], *proto.add_initializer());
    }
    proto.mutable_node()->DeleteSubrange(index, 1);
  }
}

void set_runtime_versions(onnx::ModelProto& model) {
  bool too_old = false;
  for (onnx::OperatorSetIdProto& opset : *model.mutable_opset_import()) {
    if (!onnx::NormalizeDomain(opset.domain()).empty()) continue;
    too_old |= opset.version() < oldest_runtime_opset;
    opset.set_version(runtime_opset(opset.version()));
  }
  if (too_old) model = onnx::version_conversion::ConvertVersion(model, oldest_runtime_opset);
  model.set_ir_version(ir_version(newest_runtime_opset));
}

}  // namespace

std::set<std::string> read_computed_names(const std::filesystem::path& path) {
  const onnx::ModelProto model = parse_model(read_file(path));
  std::set<std::string> names;
  for (const onnx::NodeProto& node : model.graph().node()) {
    names.insert(node.output().begin(), node.output().end());
  }
  return names;
}

ModelAsWritten read_as_written(const std::filesystem::path& path, const ReadOptions& options,
                               const std::vector<std::string>& outputs) {
  onnx::ModelProto model = parse_model(read_file(path));
  load_tensors(model, path);
  ModelAsWritten written{.ends = ends_of(model.graph())};
  fix_inputs(written.ends, {}, options);
  written.ends.outputs = outputs;
  set_runtime_versions(model);
  set_inputs(*model.mutable_graph(), written.ends);
  keep_only_needed(*model.mutable_graph(), written.ends);
  replace_grids(*model.mutable_graph());
  written.has_float16 = std::ranges::any_of(tensors_of(model), [](const onnx::TensorProto* tensor) {
    return tensor->data_type() == onnx::TensorProto::FLOAT16;
  });
  written.bytes = model.SerializeAsString();
  return written;
}

}  // namespace amble::graph

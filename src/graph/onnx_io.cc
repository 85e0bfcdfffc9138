#include "graph/onnx_io.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "graph/edit.h"
#include "graph/inputs.h"
#include "graph/normalise.h"
#include "graph/proto.h"

namespace amble {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

[[noreturn]] void fail_nesting() {
  fail(ErrorCode::limit, "it calls itself or nests past the limit of {} levels", limits::nesting);
}

onnx::ModelProto parse_text(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  // ONNX's parser recurses once for each bracket.
  int depth = 0;
  for (const char c : source) {
    if (c == '{' || c == '(') ++depth;
    if (c == '}' || c == ')') depth = std::max(depth - 1, 0);
    if (depth > limits::nesting) fail_nesting();
  }
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, std::string(source).c_str());
  if (!status.IsOK()) {
    fail(ErrorCode::bad_model, "it is not an ONNX model, in binary or as text: {}",
         status.ErrorMessage().substr(0, 300));
  }
  if (!model.has_ir_version()) model.set_ir_version(onnx::IR_VERSION);
  if (model.opset_import().empty()) model.add_opset_import()->set_version(oldest_opset);
  return model;
}

onnx::ModelProto parse_model(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    fail(ErrorCode::bad_model, "it is UTF-16 text; save it as UTF-8");
  }
  // The binary form cannot do without the byte 8, which tags its version number.
  if (!bytes.empty() && bytes.find('\x08') == bytes.npos && bytes.find('\0') == bytes.npos) {
    return parse_text(bytes);
  }
  onnx::ModelProto model;
  if (bytes.size() > limits::bytes || !model.ParseFromString(bytes) || !model.has_graph()) {
    fail(ErrorCode::bad_model, "it is not an ONNX model, or it is cut short; export it again");
  }
  return model;
}

// Counts the nodes that inlining would give, and stops at the limits.
class NodeCounter {
 public:
  explicit NodeCounter(const onnx::ModelProto& model) {
    for (const auto& function : model.functions()) {
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
    }
  }

  void count(const Nodes& nodes, int depth) {
    if (depth > limits::nesting) fail_nesting();
    for (const onnx::NodeProto& node : nodes) {
      if (++total_ > limits::graph_nodes) {
        fail(ErrorCode::limit, "it is past the limit of {} nodes", limits::graph_nodes);
      }
      const auto called = functions_.find({node.domain(), node.op_type(), node.overload()});
      if (called != functions_.end()) count(called->second->node(), depth + 1);
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) count(attribute.g().node(), depth + 1);
      }
    }
  }

 private:
  std::map<std::array<std::string, 3>, const onnx::FunctionProto*> functions_;
  int total_ = 0;
};

std::map<std::string, std::int64_t> opsets_of(const onnx::ModelProto& model) {
  std::map<std::string, std::int64_t> opsets;
  for (const auto& opset : model.opset_import()) opsets[opset.domain()] = opset.version();
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (opsets.contains("") && (opsets[""] < 1 || opsets[""] > newest)) {
    fail(ErrorCode::unsupported, "it has opset {}, but the newest known is {}; export it at {}",
         opsets[""], newest, oldest_opset);
  }
  return opsets;
}

// Inlines and checks. The checker is spared what models in use often leave out.
void inline_and_check(onnx::ModelProto& model) {
  NodeCounter(model).count(model.graph().node(), 0);
  for (auto& opset : *model.mutable_opset_import()) {
    if (opset.domain() == "ai.onnx") opset.clear_domain();
  }
  if (!opsets_of(model).contains("amble")) {
    auto& opset = *model.add_opset_import();
    opset.set_domain("amble");
    opset.set_version(1);
  }
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, true);
  model.clear_functions();
  model.clear_metadata_props();
  model.set_ir_version(onnx::IR_VERSION);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("graph");
  for (auto& node : *graph.mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
  }
  std::vector<onnx::TypeProto::Tensor*> shapeless;
  for (auto* values : {graph.mutable_input(), graph.mutable_output()}) {
    for (auto& value : *values) {
      if (value.has_type() && !value.type().has_tensor_type()) continue;
      auto* type = value.mutable_type()->mutable_tensor_type();
      if (!type->has_shape()) shapeless.push_back(type);
      if (!type->has_elem_type()) type->set_elem_type(onnx::TensorProto::FLOAT);
      type->mutable_shape();
    }
  }
  onnx::checker::check_model(model);
  for (auto* type : shapeless) type->clear_shape();
}

DimensionNames dimension_names(const onnx::GraphProto& graph) {
  DimensionNames names;
  for (const auto& input : graph.input()) {
    for (const auto& dimension : input.type().tensor_type().shape().dim()) {
      names[input.name()].push_back(dimension.dim_param());
    }
  }
  return names;
}

Graph load(std::string_view bytes, const std::filesystem::path& path, const ReadOptions& options) {
  onnx::ModelProto model = parse_model(bytes);
  load_external_data(model, path);
  std::map<std::string, std::string> metadata;
  for (const auto& entry : model.metadata_props()) metadata[entry.key()] = entry.value();
  inline_and_check(model);
  Graph graph = from_proto(*model.mutable_graph());
  if (graph.outputs.empty()) fail(ErrorCode::bad_model, "it has no outputs; export it again");
  graph.opsets = opsets_of(model);
  graph.metadata = std::move(metadata);
  fix_inputs(graph, dimension_names(model.graph()), options);
  return normalised(graph, oldest_opset, options.input_size);
}

template <typename Action>
Graph naming_errors(std::string_view origin, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "cannot use '{}': {}", origin, error.what());
  } catch (const std::exception& error) {
    fail(ErrorCode::bad_model, "cannot use '{}': it is not valid ONNX: {}", origin, error.what());
  }
}

}  // namespace

Graph read_graph(const std::filesystem::path& path, const ReadOptions& options) {
  const std::string bytes = read_file(path);
  return naming_errors(path.string(), [&] { return load(bytes, path, options); });
}

Graph parse_graph(std::string_view bytes, std::string_view origin, const ReadOptions& options) {
  return naming_errors(origin, [&] { return load(bytes, {}, options); });
}

Graph join_tail(const Graph& head, const std::filesystem::path& path, Size input_size) {
  const Graph tail = read_graph(path, {.input_size = input_size, .head = &head});
  return naming_errors(path.string(), [&] { return join_graphs(head, tail); });
}

std::string serialize_graph(const Graph& graph) {
  const onnx::ModelProto model = to_proto(graph);
  if (model.ByteSizeLong() > limits::bytes) {
    fail(ErrorCode::limit, "the graph is past the limit of {} bytes", limits::bytes);
  }
  return model.SerializeAsString();
}

}  // namespace amble

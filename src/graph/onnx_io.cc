#include "graph/onnx_io.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/inliner/inliner.h>

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "graph/edit.h"
#include "graph/external_data.h"
#include "graph/inputs.h"
#include "graph/normalise.h"
#include "graph/onnx_rules.h"
#include "graph/proto.h"
#include "graph/screen.h"

namespace amble {
namespace {

onnx::ModelProto parse_text(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  screen_text(source);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, std::string(source).c_str());
  if (!status.IsOK()) {
    fail(ErrorCode::bad_model,
         "it is not an ONNX model, in binary or as text: {}; correct it, or export it again",
         status.ErrorMessage());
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
  screen_binary(bytes);
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    fail(ErrorCode::bad_model, "it is not an ONNX model, or it is cut short; export it again");
  }
  return model;
}

std::map<std::string, std::int64_t> opsets_of(const onnx::ModelProto& model) {
  std::map<std::string, std::int64_t> opsets;
  for (const auto& opset : model.opset_import()) opsets[opset.domain()] = opset.version();
  return opsets;
}

void require_known_versions(const onnx::ModelProto& model) {
  if (model.ir_version() < 0 || model.ir_version() > onnx::IR_VERSION) {
    fail(ErrorCode::unsupported,
         "it has IR version {}, but the newest known is {}; export it at opset {}",
         model.ir_version(), static_cast<int>(onnx::IR_VERSION), oldest_opset);
  }
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  for (const auto& opset : model.opset_import()) {
    if (!onnx::NormalizeDomain(opset.domain()).empty()) continue;
    if (opset.version() >= 1 && opset.version() <= newest) continue;
    fail(ErrorCode::unsupported, "it has opset {}, but the newest known is {}; export it at {}",
         opset.version(), newest, oldest_opset);
  }
}

void load_tensors(onnx::ModelProto& model, const std::filesystem::path& path) {
  const std::vector<onnx::TensorProto*> tensors = tensors_of(model);
  load_external_data(tensors, path);
  for (const onnx::TensorProto* tensor : tensors) {
    if (from_onnx_type_code(tensor->data_type())) require_payload(*tensor);
  }
}

// Gives ONNX's own domain its one name, and declares Amble's.
void settle_domains(onnx::ModelProto& model) {
  for (auto& opset : *model.mutable_opset_import()) {
    if (opset.domain() == "ai.onnx") opset.clear_domain();
  }
  for (auto& node : *model.mutable_graph()->mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
  }
  if (opsets_of(model).contains("amble")) return;
  auto& opset = *model.add_opset_import();
  opset.set_domain("amble");
  opset.set_version(1);
}

void inline_functions(onnx::ModelProto& model) {
  if (model.functions_size() == 0) return;
  screen_inlining(model);
  onnx::inliner::InlineLocalFunctions(model, true);
  model.clear_functions();
}

// ONNX's checker, spared what models in use often get wrong or leave out.
void check_leniently(onnx::ModelProto& model) {
  model.clear_metadata_props();
  model.set_ir_version(onnx::IR_VERSION);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("graph");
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
  require_known_versions(model);
  load_tensors(model, path);
  std::map<std::string, std::string> metadata;
  for (const auto& entry : model.metadata_props()) metadata[entry.key()] = entry.value();
  inline_functions(model);
  settle_domains(model);
  screen_nodes(model.graph());
  check_leniently(model);
  Graph graph = from_proto(*model.mutable_graph());
  if (graph.outputs.empty()) fail(ErrorCode::bad_model, "it has no outputs; export it again");
  graph.opsets = opsets_of(model);
  graph.metadata = std::move(metadata);
  fix_inputs(graph, dimension_names(model.graph()), options);
  return normalised(graph, oldest_opset, options.input_size);
}

// A cause may quote names of any length. It starts with what is wrong and ends with the remedy.
std::string abridged(std::string_view cause) {
  constexpr std::size_t kept = 400;
  if (cause.size() <= 2 * kept) return std::string(cause);
  return text("{} ... {}", cause.substr(0, kept), cause.substr(cause.size() - kept));
}

template <typename Action>
Graph naming_errors(std::string_view origin, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "cannot use '{}': {}", origin, abridged(error.what()));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::limit, "cannot use '{}': memory ran out; use a smaller model", origin);
  } catch (const std::exception& error) {
    fail(ErrorCode::bad_model, "cannot use '{}': it is not valid ONNX: {}; export it again", origin,
         abridged(error.what()));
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
    fail(ErrorCode::limit, "the graph is past the limit of {} bytes; use a smaller model",
         limits::bytes);
  }
  return model.SerializeAsString();
}

}  // namespace amble

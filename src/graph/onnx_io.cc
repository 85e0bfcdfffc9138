#include "graph/onnx_io.h"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "base/limits.h"
#include "graph/edit.h"
#include "graph/external_data.h"
#include "graph/inputs.h"
#include "graph/node_order.h"
#include "graph/normalise.h"
#include "graph/onnx_rules.h"
#include "graph/parse_model.h"
#include "graph/proto.h"
#include "graph/screen.h"
#include "graph/unfuse.h"
#include "json/json.h"

namespace amble::graph {
namespace {

std::map<std::string, std::int64_t> opsets_of(const onnx::ModelProto& model) {
  std::map<std::string, std::int64_t> opsets;
  for (const auto& opset : model.opset_import()) opsets[opset.domain()] = opset.version();
  return opsets;
}

void declare_domain(onnx::ModelProto& model, const std::string& domain) {
  if (opsets_of(model).contains(domain)) return;
  auto& opset = *model.add_opset_import();
  opset.set_domain(domain);
  opset.set_version(1);
}

// Gives ONNX's own domain its one name, and declares Amble's.
void settle_domains(onnx::ModelProto& model) {
  for (auto& opset : *model.mutable_opset_import()) {
    if (opset.domain() == "ai.onnx") opset.clear_domain();
  }
  const bool lacks_layer_normalization = opsets_of(model)[""] < 17;
  for (auto& node : *model.mutable_graph()->mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
    // ONNX Runtime's optimiser writes this operator at opsets that do not have it yet.
    if (lacks_layer_normalization && node.domain().empty() &&
        node.op_type() == "LayerNormalization") {
      node.set_domain(std::string(runtime_domain));
      declare_domain(model, node.domain());
    }
  }
  declare_domain(model, "amble");
}

// The weights of such layers are in blocks whose size suits one processor, and the file does not
// say which.
void refuse_blocked_layers(const onnx::GraphProto& graph) {
  for (const auto& node : graph.node()) {
    if (node.domain() != "com.microsoft.nchwc") continue;
    fail(ErrorCode::bad_model,
         "ONNX Runtime has rearranged its layers for one kind of processor; use the model that it "
         "was made from, or save that with the optimisation level ORT_ENABLE_EXTENDED");
  }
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

// The names of values end up in JSON and in Python, which take only UTF-8.
void make_names_utf8(Graph& graph) {
  NameSet names(graph);
  std::map<std::string, std::string> replacements;
  const auto repair = [&](const std::string& name) {
    if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 128; })) return;
    const std::string valid = json::as_utf8(name);
    if (valid != name) replacements[name] = names.fresh(valid);
  };
  std::ranges::for_each(graph.inputs, repair);
  for (const auto& [name, value] : graph.constants) repair(name);
  for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, repair);
  if (!replacements.empty()) rename_values(graph, replacements);
}

Graph load(onnx::ModelProto model, const std::filesystem::path& path, const ReadOptions& options) {
  load_tensors(model, path);
  std::map<std::string, std::string> metadata;
  for (const auto& entry : model.metadata_props()) metadata[entry.key()] = entry.value();
  inline_functions(model);
  settle_domains(model);
  refuse_blocked_layers(model.graph());
  screen_nodes(model.graph());
  sort_nodes(*model.mutable_graph());
  check_leniently(model);
  Graph graph = from_proto(*model.mutable_graph());
  if (graph.outputs.empty()) fail(ErrorCode::bad_model, "it has no outputs; export it again");
  graph.opsets = opsets_of(model);
  graph.metadata = std::move(metadata);
  make_names_utf8(graph);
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
auto naming_errors(std::string_view origin, const Action& action) {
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

onnx::ModelProto read_model(const std::filesystem::path& path) {
  refuse_foreign_file(path);
  const std::string bytes = read_file(path);
  return naming_errors(path.string(), [&] { return parse_model(bytes); });
}

}  // namespace

Graph read_graph(const std::filesystem::path& path, const ReadOptions& options) {
  onnx::ModelProto model = read_model(path);
  return naming_errors(path.string(), [&] { return load(std::move(model), path, options); });
}

Graph parse_graph(std::string_view bytes, std::string_view origin, const ReadOptions& options) {
  return naming_errors(origin, [&] { return load(parse_model(bytes), {}, options); });
}

std::vector<std::filesystem::path> external_data_files(const std::filesystem::path& path) {
  onnx::ModelProto model = read_model(path);
  return naming_errors(path.string(), [&] { return named_files(tensors_of(model), path); });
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

}  // namespace amble::graph

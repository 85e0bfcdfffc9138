#include "graph/convert_opset.h"

#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <new>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "graph/edit.h"
#include "graph/old_meanings.h"
#include "graph/onnx_rules.h"
#include "graph/proto.h"

namespace amble::graph {
namespace {

// The time that ONNX's converter takes grows with the square of the nodes that it is given.
constexpr std::size_t nodes_per_conversion = 500;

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

}  // namespace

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
      piece.nodes = with_old_meanings(graph, std::move(piece.nodes), names);
      converted.nodes.insert(converted.nodes.end(), piece.nodes.rbegin(), piece.nodes.rend());
      converted.constants.merge(piece.constants);
      wanted.insert(piece.inputs.begin(), piece.inputs.end());
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      fail(ErrorCode::unsupported, "opset {} cannot be converted to {} ({}); export it at opset {}",
           graph.opsets.at(""), version, error.what(), version);
    }
  }
  std::ranges::reverse(converted.nodes);
  return converted;
}

}  // namespace amble::graph

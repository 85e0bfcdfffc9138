#include "graph/pieces.h"

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "graph/edit.h"
#include "graph/operators.h"

namespace amble::graph {
namespace {

using Places = std::unordered_map<std::string, std::size_t>;

// The index of the first node of each piece. A value of unknown type cannot be a piece's input.
std::vector<std::size_t> piece_starts(const Graph& graph, std::size_t nodes) {
  Places last_readers;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].reads()) last_readers[name] = index;
  }
  std::vector<std::size_t> starts = {0};
  std::size_t untyped_until = 0;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool ends_layer = node.is("QuantizeLinear") || clamps(node);
    const std::size_t wanted = ends_layer ? 2 * nodes : nodes;
    if (index >= starts.back() + wanted && index > untyped_until) starts.push_back(index);
    for (const std::string& name : node.outputs) {
      if (!graph.types.contains(name)) untyped_until = std::max(untyped_until, last_readers[name]);
    }
  }
  return starts;
}

// The nodes from `start` to `end`, after a copy of each earlier DequantizeLinear that they read.
std::vector<Node> nodes_of_piece(const Graph& graph, const Places& writers, std::size_t start,
                                 std::size_t end) {
  std::set<std::size_t> indices;
  for (std::size_t index = start; index < end; ++index) {
    indices.insert(index);
    for (const std::string& name : graph.nodes[index].reads()) {
      const auto writer = writers.find(name);
      if (writer != writers.end() && graph.nodes[writer->second].is("DequantizeLinear")) {
        indices.insert(writer->second);
      }
    }
  }
  std::vector<Node> nodes;
  nodes.reserve(indices.size());
  for (const std::size_t index : indices) nodes.push_back(graph.nodes[index]);
  return nodes;
}

// Gives the piece its inputs, constants and types.
void complete(Graph& piece, const Graph& whole) {
  std::set<std::string> known;
  for (const Node& node : piece.nodes) {
    for (const std::string& name : node.reads()) {
      if (!known.insert(name).second) continue;
      if (whole.constants.contains(name)) {
        piece.constants[name] = whole.constants.at(name);
      } else {
        piece.inputs.push_back(name);
      }
    }
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const std::string& name : known) {
    if (whole.types.contains(name)) piece.types[name] = whole.types.at(name);
  }
}

std::vector<Graph> only_piece(Graph graph) {
  std::vector<Graph> pieces;
  pieces.push_back(std::move(graph));
  return pieces;
}

}  // namespace

std::vector<Graph> cut_into_pieces(Graph graph, std::size_t nodes) {
  if (graph.nodes.size() <= nodes) return only_piece(std::move(graph));
  Places writers;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) writers[name] = index;
  }
  std::set<std::string> wanted(graph.outputs.begin(), graph.outputs.end());
  const auto is_computed = [&](const std::string& name) { return writers.contains(name); };
  const std::vector<std::size_t> starts = piece_starts(graph, nodes);
  if (wanted.size() < graph.outputs.size() || !std::ranges::all_of(wanted, is_computed)) {
    return only_piece(std::move(graph));
  }
  std::vector<Graph> pieces;
  // From the last piece to the first, so that it is known what each must hand on.
  for (std::size_t number = starts.size(); number-- > 0;) {
    const std::size_t end = number + 1 < starts.size() ? starts[number + 1] : graph.nodes.size();
    Graph piece{.nodes = nodes_of_piece(graph, writers, starts[number], end),
                .opsets = graph.opsets};
    for (std::size_t index = starts[number]; index < end; ++index) {
      for (const std::string& name : graph.nodes[index].outputs) {
        if (wanted.contains(name)) piece.outputs.push_back(name);
      }
    }
    if (piece.outputs.empty()) continue;
    remove_unused(piece);
    complete(piece, graph);
    wanted.insert(piece.inputs.begin(), piece.inputs.end());
    pieces.push_back(std::move(piece));
  }
  if (pieces.size() == 1) return only_piece(std::move(graph));
  std::ranges::reverse(pieces);
  return pieces;
}

}  // namespace amble::graph

#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "amble/geometry.h"
#include "graph/graph.h"

namespace amble::graph {

struct ReadOptions {
  std::map<std::string, Shape> shapes;                   ///< Fixes the shapes of inputs.
  std::map<std::string, std::vector<double>> constants;  ///< Turns inputs into constants.
  Size input_size;                                       ///< The default size of amble.Grid.
  /// For a tail: the graph that will feed it, whose outputs fix the shapes that it leaves open.
  const Graph* head = nullptr;
  bool keep_batch = false;  ///< A symbolic first size of an input stays -1, and does not become 1.
};

/// Reads and normalises a model, in ONNX's binary or text form.
Graph read_graph(const std::filesystem::path& path, const ReadOptions& options = {});

/// The same from memory. Errors call the model `origin`.
AMBLE_INTERNAL Graph parse_graph(std::string_view bytes, std::string_view origin,
                                 const ReadOptions& options = {});

/// The other files in which the model at `path` says that it keeps weights. They are not opened.
std::vector<std::filesystem::path> external_data_files(const std::filesystem::path& path);

/// Reads the tail at `path` against `head`, and joins the two.
Graph join_tail(const Graph& head, const std::filesystem::path& path, Size input_size);

/// The graph as the bytes of an ONNX file.
std::string serialize_graph(const Graph& graph);

}  // namespace amble::graph

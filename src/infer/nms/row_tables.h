#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "graph/edit.h"
#include "graph/graph.h"

namespace amble::infer {

/// One element of a tensor for each row: that of row r has the row-major index first + r * stride.
struct TensorColumn {
  std::string tensor;
  std::int64_t first = 0;
  std::int64_t stride = 1;
};

/// Whether the tensor can be seen as outer x `rows` x stride, with the column along the middle
/// axis.
bool is_regular(const graph::Graph& graph, const TensorColumn& column, std::int64_t rows);

/// Appends nodes that put regular columns side by side in a float tensor of 1 x `rows` x columns.
/// Returns its name, which starts with `name`. The graph must be normalised afterwards.
std::string append_table(graph::Graph& graph, graph::NameSet& names, const std::string& name,
                         std::span<const TensorColumn> columns, std::int64_t rows);

}  // namespace amble::infer

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble::infer {

/// A step that keeps only the rows whose key is above a threshold, as `rows[score > 0.25]` does.
struct ScoreFilter {
  std::string key;  ///< A tensor with one element for each row.
  float threshold = 0;
};

struct UnfilteredGraph {
  /// Normalised. The filters' keys are further outputs, after the graph's own.
  graph::Graph graph;
  std::vector<ScoreFilter> filters;
};

/// Makes each score filter keep all of its rows, so that what follows it has fixed shapes.
UnfilteredGraph without_score_filters(const graph::Graph& graph);

/// The value of a constant that has one element.
std::optional<double> scalar_constant(const graph::Graph& graph, const std::string& name);

}  // namespace amble::infer

#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

// A vendor's compiler may run a model's last activation on the device, even ahead of the Reshape
// and Concat that it follows in the graph. These functions find where that is possible.
namespace amble::graph {

/// An activation that computes a value, so that a device may have stopped before it.
struct LastActivation {
  std::string input;
  std::optional<float> floor;  ///< Its lowest result. Absent if it gives probabilities.
};

std::optional<LastActivation> last_activation(const Graph& graph, const std::string& value);

/// Those of `values`, which are float32, whose every element is only moved and then given to `op`.
std::set<std::string> read_only_by(const Graph& graph, const std::vector<std::string>& values,
                                   std::string_view op);

/// The inputs of a tail whose every element is only moved and then given to one operator, and the
/// nodes of that operator, which do nothing else.
struct ActivatedInputs {
  std::set<std::string> inputs;
  std::set<std::size_t> nodes;
};

ActivatedInputs activated_inputs(const Graph& tail, std::string_view op);

/// Moves the Sigmoids that activated_inputs finds to the inputs, and leaves them out for the inputs
/// in `done`.
void drop_sigmoids(Graph& tail, const std::set<std::string>& done);

}  // namespace amble::graph

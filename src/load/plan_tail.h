#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "plan/plan.h"

// Moves between a plan's last stage and the graph that a decoder is compiled from.
namespace amble::load {

/// The number of samples in the buffers of the plan's outputs.
std::int64_t batch_of(const plan::Plan& plan);

/// A tail that takes a whole batch, as one that takes a sample. Any other is returned as it is.
graph::Graph for_one_sample(graph::Graph graph, std::int64_t batch);

/// The shape of one sample of an output, as the model has it.
Shape sample_shape(const plan::Plan& plan, const TensorSpec& tensor);

/// A graph with no nodes whose inputs and outputs are those outputs. If `channels_last`, it shows
/// them with their channels first.
graph::Graph outputs_graph(const plan::Plan& plan, bool channels_last = false);

/// Makes `graph` the last stage, reading the tensors `feeds`, which take the names of its inputs.
/// Outputs of the plan that it does not read follow its own. Returns the graph of all of these.
graph::Graph set_tail(plan::Plan& plan, graph::Graph graph, const std::vector<std::string>& feeds);

/// Removes the last stage, its file and its tensors, if it is a graph.
void remove_tail(plan::Plan& plan);

/// What set_tail returned, from a plan that was stored. Errors call the plan `origin`.
graph::Graph stored_tail(const plan::Plan& plan, const std::string& origin);

}  // namespace amble::load

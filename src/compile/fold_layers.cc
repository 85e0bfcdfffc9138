#include "compile/fold_layers.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"

namespace amble {
namespace {

// Channel c becomes x * factors[c] + offsets[c].
struct Affine {
  std::vector<double> factors;
  std::vector<double> offsets;
};

std::optional<Affine> normalization(const Graph& graph, const Node& node, std::size_t channels) {
  if (node.inputs.size() != 5 || node.outputs.size() != 1) return std::nullopt;
  std::vector<std::vector<double>> terms;  // Scale, bias, mean and variance.
  for (std::size_t i = 1; i < 5; ++i) {
    const Tensor* term = graph.constant(node.inputs[i]);
    if (term == nullptr || terms.emplace_back(to_doubles(*term)).size() != channels) return {};
  }
  Affine affine;
  for (std::size_t c = 0; c < channels; ++c) {
    const double factor = terms[0][c] / std::sqrt(terms[3][c] + node.attribute("epsilon", 1e-5f));
    affine.factors.push_back(factor);
    affine.offsets.push_back(terms[1][c] - terms[2][c] * factor);
  }
  return affine;
}

std::optional<Affine> bias(const Graph& graph, const Node& add, const Shape& weights) {
  const Tensor* term = graph.constant(add.inputs[1]);
  if (term == nullptr) term = graph.constant(add.inputs[0]);
  Shape per_channel(weights.size() - 1, 1);
  per_channel[0] = weights[0];
  if (term != nullptr && term->shape.size() == weights.size()) {
    per_channel.insert(per_channel.begin(), 1);
  }
  if (term == nullptr || term->shape != per_channel) return std::nullopt;
  return Affine{std::vector<double>(weights[0], 1), to_doubles(*term)};
}

std::optional<Affine> affine_after(const Graph& graph, const Node& conv, const Node& next) {
  const Tensor* weights = graph.constant(conv.inputs[1]);
  if (weights == nullptr || weights->shape.size() < 3 || weights->bytes.empty()) return {};
  if (conv.has_input(2)) {
    const Tensor* own = graph.constant(conv.inputs[2]);
    if (own == nullptr || own->shape != Shape{weights->shape[0]}) return {};
  }
  if (next.is("BatchNormalization")) return normalization(graph, next, weights->shape[0]);
  // Beside a bias of the layer's own, an Add may be an offset that belongs to the decoding.
  return next.is("Add") && !conv.has_input(2) ? bias(graph, next, weights->shape) : std::nullopt;
}

void apply(Graph& graph, NameSet& names, Node& conv, Affine affine) {
  const Tensor& weights = *graph.constant(conv.inputs[1]);
  std::vector<double> values = to_doubles(weights);
  const std::size_t filter = values.size() / affine.factors.size();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= affine.factors[i / filter];
  if (conv.has_input(2)) {
    const std::vector<double> own = to_doubles(*graph.constant(conv.inputs[2]));
    for (std::size_t c = 0; c < own.size(); ++c) affine.offsets[c] += own[c] * affine.factors[c];
  }
  conv.inputs = {conv.inputs[0], names.fresh(conv.inputs[1]),
                 names.fresh(conv.inputs[1] + "_bias")};
  graph.set_constant(conv.inputs[1], make_tensor(weights.type, weights.shape, values));
  graph.set_constant(conv.inputs[2], make_tensor(weights.type, {weights.shape[0]}, affine.offsets));
}

}  // namespace

void fold_into_convolutions(Graph& graph, const GivenScales& given) {
  const Graph before = graph;
  const Flow flow(before);
  NameSet names(graph);
  for (Node& conv : graph.nodes) {
    if (!conv.is("Conv") || given.weights.contains(conv.inputs[1])) continue;
    while (const Node* next = flow.only_reader(conv.outputs[0])) {
      const std::optional<Affine> affine = affine_after(graph, conv, *next);
      if (!affine || given.activations.contains(conv.outputs[0])) break;
      apply(graph, names, conv, *affine);
      conv.outputs = next->outputs;
      graph.nodes[flow.writer(next->outputs[0])].outputs.clear();
    }
  }
  remove_unused(graph);
}

}  // namespace amble

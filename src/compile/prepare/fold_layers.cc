#include "compile/prepare/fold_layers.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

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

// The axis of the weights along which the output's channels lie.
std::size_t channel_axis(const Node& conv) {
  return conv.is("Conv") ? 0 : 1;
}

// The node's constant operand, if it has a value for each channel.
std::optional<std::vector<double>> channel_terms(const Graph& graph, const Node& node,
                                                 std::size_t rank, std::int64_t channels) {
  const Tensor* term = graph.constant(node.inputs[1]);
  if (term == nullptr) term = graph.constant(node.inputs[0]);
  Shape per_channel(rank - 1, 1);
  per_channel[0] = channels;
  if (term != nullptr && term->shape.size() == rank) per_channel.insert(per_channel.begin(), 1);
  if (term == nullptr || term->shape != per_channel) return std::nullopt;
  return to_doubles(*term);
}

// `in_body` says whether a layer follows `next`.
std::optional<Affine> affine_after(const Graph& graph, const Node& conv, const Node& next,
                                   bool in_body) {
  const Tensor* weights = graph.constant(conv.inputs[1]);
  if (weights == nullptr || weights->shape.size() < 3 || weights->bytes.empty()) return {};
  const std::int64_t channels = weights->shape[channel_axis(conv)];
  if (conv.has_input(2)) {
    const Tensor* own = graph.constant(conv.inputs[2]);
    if (own == nullptr || own->shape != Shape{channels}) return {};
  }
  if (next.is("BatchNormalization")) return normalization(graph, next, channels);
  // After the last layer, all but its one bias may belong to the decoding.
  const bool is_bias = next.is("Add") && !conv.has_input(2);
  if (!is_bias && !(in_body && graph::is_any(next, {"Add", "Mul"}))) return std::nullopt;
  const auto terms = channel_terms(graph, next, weights->shape.size(), channels);
  if (!terms) return std::nullopt;
  if (next.is("Mul")) return Affine{*terms, std::vector<double>(channels)};
  return Affine{std::vector<double>(channels, 1), *terms};
}

void apply(Graph& graph, graph::NameSet& names, Node& conv, Affine affine) {
  const Tensor& weights = *graph.constant(conv.inputs[1]);
  std::vector<double> values = to_doubles(weights);
  const std::size_t stride = dense_strides(weights.shape)[channel_axis(conv)];
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] *= affine.factors[i / stride % affine.factors.size()];
  }
  if (conv.has_input(2)) {
    const std::vector<double> own = to_doubles(*graph.constant(conv.inputs[2]));
    for (std::size_t c = 0; c < own.size(); ++c) affine.offsets[c] += own[c] * affine.factors[c];
  }
  conv.inputs = {conv.inputs[0], names.fresh(conv.inputs[1]),
                 names.fresh(conv.inputs[1] + "_bias")};
  graph.set_constant(conv.inputs[1], make_tensor(weights.type, weights.shape, values));
  graph.set_constant(conv.inputs[2],
                     make_tensor(weights.type, {std::ssize(affine.offsets)}, affine.offsets));
}

}  // namespace

void fold_into_convolutions(Graph& graph, const GivenScales& given) {
  const Graph before = graph;
  const Flow flow(before);
  const std::vector<bool> in_body = leads_to_layer(flow);
  graph::NameSet names(graph);
  for (Node& conv : graph.nodes) {
    const bool transposed =
        conv.is("ConvTranspose") && conv.attribute<std::int64_t>("group", 1) == 1;
    if (!(conv.is("Conv") || transposed) || given.weights.contains(conv.inputs[1])) continue;
    while (const Node* next = flow.only_reader(conv.outputs[0])) {
      const auto index = static_cast<std::size_t>(next - before.nodes.data());
      const std::optional<Affine> affine = affine_after(graph, conv, *next, in_body[index]);
      if (!affine || given.activations.contains(conv.outputs[0])) break;
      apply(graph, names, conv, *affine);
      conv.outputs = next->outputs;
      graph.nodes[index].outputs.clear();
    }
  }
  graph::remove_unused(graph);
}

}  // namespace amble::compiler

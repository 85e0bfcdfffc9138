#include "fuse/preamble.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "graph/operators.h"
#include "graph/session.h"

// With only the operators allowed here, every output element is a * x[i] + b for one input element.
// So three runs tell everything: one of the movements alone on the elements' indices, and two on
// constant inputs.
namespace amble::fuse {
namespace {

using graph::Graph;
using graph::Node;
using graph::Session;
using graph::ValueType;

// These are affine in their first input, or for Add, Mul and Sub in either.
bool is_affine(const Node& node) {
  return graph::is_any(node, {"Add", "BatchNormalization", "Div", "Mul", "Neg", "Sub"});
}

bool is_float(const ValueType* type) {
  return type != nullptr && type->type == ElementType::float32;
}

void make_identity(Node& node, std::string input) {
  node = {.op = "Identity", .inputs = {std::move(input)}, .outputs = node.outputs};
}

// The preamble on float32 throughout, and the same with its arithmetic taken out.
struct Probes {
  Graph values;
  Graph indices;
};

std::optional<Probes> make_probes(const Graph& graph) {
  Probes probes = {graph, graph};
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    std::vector<std::string> variables;
    for (const std::string& input : node.inputs) {
      if (!input.empty() && graph.constant(input) == nullptr) variables.push_back(input);
    }
    if (variables.empty() || node.outputs.empty()) return std::nullopt;
    const bool first_alone = variables.size() == 1 && variables[0] == node.inputs[0];
    const ValueType* result = graph.fixed_type(node.outputs[0]);
    if (graph::moves(node)) {
      if (node.op == "Concat" ? variables != node.inputs : !first_alone) return std::nullopt;
      continue;
    }
    const ValueType* operand = graph.fixed_type(variables[0]);
    if (variables.size() > 1 || node.outputs.size() > 1 || !is_float(result) ||
        operand == nullptr || operand->shape != result->shape) {
      return std::nullopt;
    }
    if (node.op == "Cast" && node.domain.empty()) {
      make_identity(probes.values.nodes[i], variables[0]);
    } else if (!is_affine(node) ||
               !(first_alone || node.op == "Add" || node.op == "Mul" || node.op == "Sub")) {
      return std::nullopt;
    }
    make_identity(probes.indices.nodes[i], variables[0]);
  }
  for (Graph* probe : {&probes.values, &probes.indices}) {
    for (auto& [name, type] : probe->types) {
      if (graph.constant(name) == nullptr) type.type = ElementType::float32;
    }
  }
  return probes;
}

struct Effect {
  Shape shape;
  std::vector<float> indices;
  std::vector<float> scales;
  std::vector<float> biases;
};

std::vector<float> evaluate(const Session& session, const Tensor& input) {
  std::vector<Tensor> outputs;
  session.run({&input, 1}, outputs);
  const std::span<float> values = elements<float>(outputs[0]);
  return {values.begin(), values.end()};
}

Effect measure(const Probes& probes, const Shape& input_shape, const Shape& output_shape) {
  // Large, so that a bias costs the scale no digits.
  constexpr float far = 0x1p24f;
  Tensor input = {.shape = input_shape};
  input.bytes.resize(element_count(input_shape) * sizeof(float));
  const std::span<float> values = elements<float>(input);
  const Session session(probes.values);
  Effect effect = {.shape = output_shape, .biases = evaluate(session, input)};
  std::ranges::fill(values, far);
  effect.scales = evaluate(session, input);
  for (std::size_t i = 0; i < effect.scales.size(); ++i) {
    effect.scales[i] = (effect.scales[i] - effect.biases[i]) / far;
  }
  std::iota(values.begin(), values.end(), 0.0f);
  effect.indices = evaluate(Session(probes.indices), input);
  return effect;
}

// An image tensor's sizes and strides, by channel, row and column.
struct ImageAxes {
  ImageAxes(const Shape& shape, bool channels_last) {
    const Shape all = dense_strides(shape);
    for (int i = 0; i < 3; ++i) {
      const int axis = channels_last ? (i + 2) % 3 + 1 : i + 1;
      sizes[i] = shape[axis];
      strides[i] = all[axis];
    }
  }

  std::int64_t index(std::int64_t c, std::int64_t y, std::int64_t x) const {
    return c * strides[0] + y * strides[1] + x * strides[2];
  }
  int coordinate(std::int64_t index, int axis) const {
    return static_cast<int>(index / strides[axis] % sizes[axis]);
  }
  std::int64_t count() const { return sizes[0] * sizes[1] * sizes[2]; }

  std::array<std::int64_t, 3> sizes = {};
  std::array<std::int64_t, 3> strides = {};
};

// Reads where each channel comes from off its first element, and checks every other element against
// it.
std::optional<Preprocessing> explain(const Effect& effect, const ImageAxes& in, bool channels_last,
                                     Preprocessing settings) {
  const ImageAxes out(effect.shape, channels_last);
  const int step = static_cast<int>(in.sizes[1] / out.sizes[1]);
  if (out.sizes[1] * step != in.sizes[1] || out.sizes[2] * step != in.sizes[2]) return std::nullopt;
  for (std::int64_t c = 0; c < out.sizes[0]; ++c) {
    const std::int64_t first = out.index(c, 0, 0);
    const auto origin = static_cast<std::int64_t>(effect.indices[first]);
    const ChannelSource channel = {in.coordinate(origin, 0), in.coordinate(origin, 1),
                                   in.coordinate(origin, 2), effect.scales[first],
                                   effect.biases[first]};
    if (channel.dy >= step || channel.dx >= step || !std::isfinite(channel.scale)) {
      return std::nullopt;
    }
    settings.channels.push_back(channel);
  }
  for (std::int64_t i = 0; i < std::ssize(effect.indices); ++i) {
    const ChannelSource& channel = settings.channels[out.coordinate(i, 0)];
    const std::int64_t origin = i / out.count() * in.count() +
                                in.index(channel.color, out.coordinate(i, 1) * step + channel.dy,
                                         out.coordinate(i, 2) * step + channel.dx);
    if (effect.indices[i] != static_cast<float>(origin) || effect.scales[i] != channel.scale ||
        effect.biases[i] != channel.bias) {
      return std::nullopt;
    }
  }
  settings.step = step;
  settings.channels_last = channels_last;
  return settings;
}

bool keeps_values(const Preprocessing& settings) {
  return settings.mean == std::array<float, 3>{} && settings.std == std::array<float, 3>{1, 1, 1};
}

}  // namespace

std::optional<Preprocessing> fold_preamble(const Graph& preamble, const Preprocessing& settings) {
  if (preamble.inputs.size() != 1 || preamble.outputs.size() != 1) return std::nullopt;
  if (preamble.nodes.empty() && preamble.inputs == preamble.outputs) return settings;
  if (!settings.channels.empty() || settings.step != 1) return std::nullopt;
  const ValueType* input = preamble.fixed_type(preamble.inputs[0]);
  const ValueType* output = preamble.fixed_type(preamble.outputs[0]);
  if (input == nullptr || output == nullptr || input->shape.size() != 4 ||
      output->shape.size() != 4 || input->shape[0] != output->shape[0] ||
      preamble.constant(preamble.outputs[0]) != nullptr) {
    return std::nullopt;
  }
  // Floats must hold every index exactly, and bytes every pixel.
  const bool holds_pixels =
      is_float(input) || (input->type == ElementType::uint8 && keeps_values(settings));
  if (!holds_pixels || element_count(input->shape) > 1 << 24 || element_count(output->shape) == 0) {
    return std::nullopt;
  }
  const ImageAxes in(input->shape, settings.channels_last);
  const std::optional<Probes> probes = make_probes(preamble);
  if (!probes || in.sizes[0] != (settings.color == ColorOrder::grey ? 1 : 3)) return std::nullopt;

  const Effect effect = measure(*probes, input->shape, output->shape);
  std::optional<Preprocessing> folded = explain(effect, in, false, settings);
  if (!folded) folded = explain(effect, in, true, settings);
  std::vector<ChannelSource> as_they_are(in.sizes[0]);
  for (int color = 0; color < in.sizes[0]; ++color) as_they_are[color].color = color;
  if (folded && folded->step == 1 && folded->channels == as_they_are) folded->channels.clear();
  return folded;
}

}  // namespace amble::fuse

#pragma once

#include <map>
#include <optional>
#include <string>

#include "compile/ranges.h"
#include "graph/graph.h"

namespace amble::compiler {

/// The quantization of an activation. Inside a device's graph, codes are uint8.
struct Scale {
  float step = 1;
  int zero = 0;

  Range range() const {
    return {step * static_cast<float>(-zero), step * static_cast<float>(255 - zero)};
  }
};

using Scales = std::map<std::string, Scale>;

struct WeightScales {
  ElementType type = ElementType::int8;
  Quantization quantization;
};

/// What a model that is quantized already says about its values.
struct GivenScales {
  Scales activations;
  std::map<std::string, WeightScales> weights;
};

/// The scale of a QuantizeLinear or DequantizeLinear node, if it has one for 8-bit codes.
std::optional<Scale> scale_of(const graph::Graph& graph, const graph::Node& node);

/// Turns a QDQ graph into a float graph, and returns what its nodes said.
GivenScales take_scales(graph::Graph& graph);

/// The reverse for activations: rounds each of the graph's values that is in `scales`. The names
/// of computed values stay on the rounded ones.
void insert_rounding(graph::Graph& graph, const Scales& scales);

}  // namespace amble::compiler

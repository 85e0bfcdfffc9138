#pragma once

#include <array>
#include <optional>

#include "amble/preprocessor.h"
#include "graph/graph.h"

namespace amble::infer {

/// What the first layer of a trained network says about the pixels that it was trained on.
struct FirstLayer {
  /// How much a typical filter's output changes when the input's elements change by 1. Training
  /// makes up for the size of the pixels, so this is near 1 or more for pixels near 1, and about
  /// 255 times less for pixels up to 255.
  double gain = 0;
  /// Each input channel's share of the filters' weight. Blue adds least to brightness, and so has
  /// a smaller share than red. All 0 for a grey input.
  std::array<double, 3> shares = {};

  /// In the networks that were measured, red has at least 1.37 times the weight of blue.
  bool reads_blue_first() const { return shares[2] > 1.2 * shares[0]; }
};

/// Measures the first layer by running it on noise, so that whatever the graph does to the pixels
/// before it is included. No value unless the network looks trained: it has several layers, and its
/// first filters treat the three colours alike, which random weights do not.
std::optional<FirstLayer> measure_first_layer(const graph::Graph& graph,
                                              const Preprocessing& photo);

}  // namespace amble::infer

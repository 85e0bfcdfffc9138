#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/quantize/calibrate.h"
#include "compile/split/partition.h"

// One scale for a tensor starves its narrow channels, and in depthwise networks the next layer then
// magnifies their rounding. So those channels are widened in the convolution that writes them, and
// narrowed again in the weights of those that read them. In float, the graph's outputs stay the
// same.
namespace amble::compiler {

/// By the output of a Conv, what each of its channels is divided by.
using ChannelFactors = std::map<std::string, std::vector<float>>;

/// Factors for the tensors inside a device stage whose rounding they would lessen several times.
ChannelFactors choose_channel_factors(const graph::Graph& graph, const Partition& partition,
                                      const Calibration& calibration, const Target& target);

/// Throws if the factors do not fit the graph.
void equalize_channels(graph::Graph& graph, const ChannelFactors& factors);

}  // namespace amble::compiler

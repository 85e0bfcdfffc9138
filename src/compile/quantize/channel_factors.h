#pragma once

#include "compile/quantize/calibrate.h"
#include "compile/quantize/equalize.h"
#include "compile/quantize/treatment.h"
#include "compile/split/partition.h"

namespace amble::compiler {

/// Factors that widen narrow channels as far as `techniques` asks and the target can run.
ChannelFactors choose_channel_factors(const graph::Graph& graph, const Partition& partition,
                                      const Calibration& calibration, const Target& target,
                                      const Techniques& techniques);

}  // namespace amble::compiler

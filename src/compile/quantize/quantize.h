#pragma once

#include "compile/prepare/given_scales.h"
#include "compile/quantize/calibrate.h"
#include "compile/target/target.h"

namespace amble::compiler {

/// Turns a device's float graph into a QDQ graph, float in and float out, with int8 weights and
/// int32 biases. Biases make up for the mean error of the weights where `calibration` allows.
void quantize_graph(graph::Graph& graph, const Scales& scales, const GivenScales& given,
                    const Calibration& calibration, const QuantizationStyle& style);

}  // namespace amble::compiler

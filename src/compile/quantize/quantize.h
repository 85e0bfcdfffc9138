#pragma once

#include <set>
#include <string>

#include "compile/prepare/given_scales.h"
#include "compile/quantize/calibrate.h"
#include "compile/target/target.h"

namespace amble::compiler {

/// What a device's graph is rounded to.
struct Rounding {
  Scales scales;                       ///< Of the values that have 8 bits.
  Scales wide_scales;                  ///< Of those that have the target's wide type.
  std::set<std::string> exact_layers;  ///< The outputs of the layers whose weights stay in float.
  bool correct_biases = false;         ///< As in Techniques.
  bool balance_kernels = false;
};

/// Turns a device's float graph into a QDQ graph, float in and float out, with int8 weights and
/// int32 biases.
void quantize_graph(graph::Graph& graph, const Rounding& rounding, const GivenScales& given,
                    const Calibration& calibration, const QuantizationStyle& style);

}  // namespace amble::compiler

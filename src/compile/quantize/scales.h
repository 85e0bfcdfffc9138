#pragma once

#include "compile/prepare/given_scales.h"
#include "compile/quantize/calibrate.h"
#include "compile/quantize/treatment.h"
#include "compile/split/partition.h"

namespace amble::compiler {

/// The smallest step of the style that is at least `step`.
float allowed_step(float step, const QuantizationStyle& style);

bool usable_scale(Scale scale, const QuantizationStyle& style);

/// The finest scale of the style that spans the range.
Scale scale_for(Range range, const QuantizationStyle& style);

/// A scale for each value that a device reads or writes, except those inside a fused activation,
/// and those of which neither the model nor the calibration tells. `treatments` has an entry for
/// each node.
Scales choose_scales(const SourceModel& source, const Partition& partition,
                     const Calibration& calibration, const QuantizationStyle& style,
                     const std::vector<Treatment>& treatments);

}  // namespace amble::compiler

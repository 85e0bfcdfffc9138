#pragma once

#include <string>
#include <vector>

#include "compile/compiler.h"
#include "json/json.h"

// What a vendor's tools must be told about the inputs of a core, which is the one device part.
namespace amble::compiler {

/// How a photo becomes the input `core_input`, with a mean and a std for each of its channels.
json::Json describe_preprocessing(const Preprocessing& settings, const std::string& core_input);

/// The values that the core reads for the samples: a tensor for each of `core_inputs`, with the
/// calls stacked on its first axis. If they are too many to hold, an even spread of them is taken.
std::vector<Tensor> calibration_inputs(const SourceModel& source,
                                       const std::vector<std::string>& core_inputs,
                                       const Samples& samples);

}  // namespace amble::compiler

#pragma once

#include <string>

#include "amble/witness.h"
#include "json/json.h"

namespace amble::cli {

/// A line for the verdict, one for the input, and one for each output.
std::string witness_text(const WitnessReport& report);

json::Json witness_json(const WitnessReport& report);

}  // namespace amble::cli

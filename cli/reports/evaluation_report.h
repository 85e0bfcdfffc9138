#pragma once

#include <string>

#include "json/json.h"

namespace amble::cli {

/// The tables of `amble eval`, from the report that it prints with --json. Figures are percentages.
std::string evaluation_text(const json::Json& report);

}  // namespace amble::cli

#pragma once

#include <string>

#include "compile/report.h"

namespace amble::cli {

std::string split_text(const SplitReport& report);
std::string split_json(const SplitReport& report);

/// A page that needs no other file, with a diagram of the stages.
std::string split_page(const SplitReport& report);

}  // namespace amble::cli

#pragma once

#include <string>

#include "compile/split/report.h"

namespace amble::cli {

std::string split_text(const compiler::SplitReport& report);
std::string split_json(const compiler::SplitReport& report);

/// A page that needs no other file, with a diagram of the stages.
std::string split_page(const compiler::SplitReport& report);

}  // namespace amble::cli

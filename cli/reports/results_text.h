#pragma once

#include <string>
#include <vector>

#include "amble/results.h"

namespace amble::cli {

/// One frame's results for people: a heading, then a line for each result. `labels` may be shorter
/// than the list of classes.
std::string results_text(const Results& results, const std::vector<std::string>& labels,
                         const std::string& input, std::int64_t frame);

}  // namespace amble::cli

#pragma once

#include <string>
#include <vector>

#include "amble/results.h"

namespace amble::cli {

/// One frame's results as a line of JSON. `labels` may be shorter than the list of classes.
std::string results_json(const Results& results, const std::vector<std::string>& labels,
                         const std::string& input, std::int64_t frame);

/// The same for people: a heading, then a line for each result.
std::string results_text(const Results& results, const std::vector<std::string>& labels,
                         const std::string& input, std::int64_t frame);

}  // namespace amble::cli

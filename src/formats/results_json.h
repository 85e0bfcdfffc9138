#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "amble/results.h"
#include "json/json.h"

// Results as JSON, for the command and for Python alike.
namespace amble::formats {

/// The name of a class, or its number if it has none. `labels` may be short, or have gaps.
AMBLE_INTERNAL std::string label_or_number(const std::vector<std::string>& labels, int index);

/// Adds one list to the object `line`: "detections", "classes", "regions" or "tensors", by the
/// task.
AMBLE_INTERNAL void add_results(json::Json& line, const Results& results,
                                const std::vector<std::string>& labels);

/// One frame's results as a line of JSON, after the keys "input" and "frame".
AMBLE_INTERNAL std::string results_json(const Results& results,
                                        const std::vector<std::string>& labels,
                                        const std::string& input, std::int64_t frame);

}  // namespace amble::formats

#pragma once

#include <string>
#include <vector>

#include "amble/results.h"
#include "cli/io/frame.h"

namespace amble::cli {

/// A frame's results as a line of JSON, after the keys that say which frame it is.
std::string frame_json(const Results& results, const std::vector<std::string>& labels,
                       const Frame& frame);

/// The same for people.
std::string frame_text(const Results& results, const std::vector<std::string>& labels,
                       const Frame& frame);

}  // namespace amble::cli

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "amble/results.h"

// Results as bytes, to hand them to another process or to pickle them. JSON would not do, as it
// leaves out a tensor's values and is slow for masks.
namespace amble::formats {

struct UnpackedResults {
  Results results;
  std::vector<std::string> labels;
};

AMBLE_INTERNAL std::string pack_results(const Results& results,
                                        const std::vector<std::string>& labels);

/// Throws if the bytes are cut short, or if their lists do not fit each other.
AMBLE_INTERNAL UnpackedResults unpack_results(std::string_view bytes);

}  // namespace amble::formats

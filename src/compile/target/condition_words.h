#pragma once

#include <string>
#include <vector>

#include "compile/target/condition.h"

namespace amble::compiler {

/// Says what a node lacks, given conditions that it fails and of which any one would have done.
/// For "kernel <= 7" that is "only if the kernel size is at most 7; here the kernel size is 9x9".
std::string unmet_in_words(const std::vector<std::string>& conditions, const Facts& facts);

}  // namespace amble::compiler

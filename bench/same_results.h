#pragma once

#include <string>

#include "amble/results.h"

namespace amble::bench {

/// The name of the first part in which two results differ by more than the tolerances of
/// docs/design/compiler.md, such as "boxes". Empty if there is none.
std::string first_difference(const Results& a, const Results& b);

}  // namespace amble::bench

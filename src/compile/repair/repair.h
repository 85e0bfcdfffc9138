#pragma once

#include <optional>

#include "compile/check/judge.h"
#include "compile/repair/design.h"

namespace amble::compiler {

/// Finds a design that loses little, taking the cheapest remedies first and only those that the
/// judge finds to help. Notes say what was done, what that costs and what is still lost. Throws a
/// bad_model Error that names the sensitive layers if that is beyond the tolerance.
Design repaired_design(Designer& designer, const Judge& judge, std::optional<double> tolerance);

}  // namespace amble::compiler

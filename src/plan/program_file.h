#pragma once

#include <filesystem>

#include "plan/plan.h"

namespace amble::plan {

/// Makes a file the program of the plan's one device stage. Its extension is the format.
AMBLE_INTERNAL void attach_program(Plan& plan, const std::filesystem::path& program);

}  // namespace amble::plan

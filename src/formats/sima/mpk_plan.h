#pragma once

#include <string>

#include "amble/mpk.h"
#include "package/file_set.h"
#include "package/plan.h"

namespace amble {

namespace mpk {
AwesomeNet from_json(const Json& root);
}

/// Reads and checks an MPK manifest, as a stage for each plugin. The plan holds the executables
/// that `files` has.
Plan read_mpk(const FileSet& files, const std::string& manifest);

/// The manifest that the plan came from, or else one that describes it. Throws if MPK has no way
/// to say what the plan does.
AMBLE_INTERNAL mpk::AwesomeNet plan_to_mpk(const Plan& plan);

}  // namespace amble

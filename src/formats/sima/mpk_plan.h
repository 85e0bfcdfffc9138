#pragma once

#include <string>

#include "amble/mpk.h"
#include "formats/file_set.h"
#include "plan/plan.h"

namespace amble::mpk {

AwesomeNet from_json(const json::Json& root);

}  // namespace amble::mpk

namespace amble::formats {

/// Reads and checks an MPK manifest, as a stage for each plugin. The plan holds the executables
/// that `files` has.
plan::Plan read_mpk(const FileSet& files, const std::string& manifest);

/// The manifest that the plan came from, or else one that describes it. Throws if MPK has no way
/// to say what the plan does.
AMBLE_INTERNAL mpk::AwesomeNet plan_to_mpk(const plan::Plan& plan);

}  // namespace amble::formats

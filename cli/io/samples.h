#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/compile.h"

namespace amble::cli {

/// For each path, the photos or NumPy files that formats::list_samples finds.
/// Reads each when it is asked for, and shows a progress bar under `label`.
Samples open_samples(const std::vector<std::filesystem::path>& paths, const std::string& label);

}  // namespace amble::cli

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/compile.h"

namespace amble::cli {

/// For each path, the file itself, or else the photos in the folder, or else its NumPy files.
/// Reads each when it is asked for, and shows a progress bar under `label`.
Samples open_samples(const std::vector<std::filesystem::path>& paths, const std::string& label);

}  // namespace amble::cli

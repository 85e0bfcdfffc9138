#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/export.h"

namespace amble::devices {

/// Where Amble's loadable libraries are: beside the binary that holds this code, and in ../lib from
/// there.
std::vector<std::filesystem::path> own_library_folders();

/// Looks for `file` in those folders. Empty if it is in neither.
AMBLE_INTERNAL std::filesystem::path find_own_library(const std::string& file);

/// Loads a library for the life of the process and returns one of its symbols, or throws.
AMBLE_INTERNAL void* load_symbol(const std::filesystem::path& library, const char* symbol);

}  // namespace amble::devices

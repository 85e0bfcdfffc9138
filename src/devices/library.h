#pragma once

#include <filesystem>
#include <string>

namespace amble {

/// Looks for one of Amble's loadable libraries beside the binary that holds this code, then in
/// ../lib from there. Empty if it is in neither.
std::filesystem::path find_own_library(const std::string& file);

/// Loads a library for the life of the process and returns one of its symbols, or throws.
void* load_symbol(const std::filesystem::path& library, const char* symbol);

}  // namespace amble

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "amble/export.h"

namespace amble {

/// The bytes of a regular file, up to the limit on file size.
AMBLE_INTERNAL std::string read_file(const std::filesystem::path& path);

/// Writes under a temporary name and then renames, so that a failure leaves the old file whole.
/// Creates the folders that lead to it.
AMBLE_INTERNAL void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace amble

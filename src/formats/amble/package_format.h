#pragma once

#include <filesystem>
#include <string>

#include "formats/file_set.h"
#include "plan/plan.h"

// The .amble package, as docs/reference/formats.md describes it.
namespace amble::formats {

inline constexpr const char* package_manifest = "amble.json";
inline constexpr int package_version = 1;

/// Checks the plan and returns the bytes of its package.
AMBLE_INTERNAL std::string package_bytes(const plan::Plan& plan);

/// Writes the package. A failure leaves the old file whole.
AMBLE_INTERNAL void write_package(const plan::Plan& plan, const std::filesystem::path& path);

/// Reads a package or its unpacked folder, and verifies the checksums and the plan.
AMBLE_INTERNAL plan::Plan read_package(const std::filesystem::path& path);
AMBLE_INTERNAL plan::Plan read_package(const FileSet& files,
                                       const std::filesystem::path& folder = {});

}  // namespace amble::formats

#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "amble/export.h"

namespace amble::formats {

/// Writes a model's parts into `folder` as one set. `files` has their whole paths: graphs, the list
/// of tensors at the cut, and one package.
///
/// Nothing is written if one of them would replace an input or a file of another kind. Graphs that
/// belonged to the old package in the folder, and not to the new one, are removed.
AMBLE_INTERNAL void write_part_files(const std::filesystem::path& folder,
                                     const std::map<std::filesystem::path, std::string>& files,
                                     std::span<const std::filesystem::path> inputs);

}  // namespace amble::formats

#pragma once

#include <filesystem>
#include <vector>

#include "base/file_kinds.h"

// Checks the files that a run will write, before it writes any.
namespace amble::cli {

struct Output {
  std::filesystem::path path;  ///< Empty if the user did not ask for this output.
  FileKind kind = FileKind::unknown;
};

/// Throws if two outputs are one file, or if one would replace an input or a file of another kind.
void require_all_replaceable(const std::vector<Output>& outputs,
                             const std::vector<std::filesystem::path>& inputs);

}  // namespace amble::cli

#pragma once

#include <filesystem>
#include <vector>

#include "amble/tensor.h"

namespace amble::cli {

/// Whether the name ends in .npy or .npz.
bool is_array_file(const std::filesystem::path& path);

/// The one array of a .npy file, or the named ones of a .npz file.
std::vector<Tensor> read_arrays(const std::filesystem::path& path);

}  // namespace amble::cli

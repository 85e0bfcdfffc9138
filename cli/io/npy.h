#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "amble/tensor.h"

namespace amble::cli {

/// Writes each tensor to `folder` as PREFIX + its name + ".npy". Characters that do not belong in
/// a file's name become '_', and names that then collide get a number. bfloat16 is widened. None of
/// `inputs` is replaced.
void save_tensors(const std::vector<Tensor>& tensors, const std::filesystem::path& folder,
                  const std::string& prefix, std::span<const std::filesystem::path> inputs = {});

}  // namespace amble::cli

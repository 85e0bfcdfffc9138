#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/export.h"
#include "amble/tensor.h"

// NumPy's files of arrays.
namespace amble::formats {

/// The one array of a .npy file, or the named ones of a .npz file.
AMBLE_INTERNAL std::vector<Tensor> read_arrays(const std::filesystem::path& path);

/// The bytes of a .npy file. bfloat16 is widened.
AMBLE_INTERNAL std::string npy_bytes(const Tensor& tensor);

/// The bytes of a .npz file, whose arrays are called arr_0, arr_1 and so on, as numpy.savez does.
AMBLE_INTERNAL std::string npz_bytes(std::vector<Tensor> tensors);

}  // namespace amble::formats

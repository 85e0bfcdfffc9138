#pragma once

#include <filesystem>
#include <vector>

#include "amble/tensor.h"

namespace amble::host {

/// Throws if a file of device calls holds padding that the descriptions leave out. Such a file may
/// still be a whole number of described calls, so its bytes decide: under the true layout, all that
/// lies in the padding is one value. A file that cannot be read is left for its reader to report.
AMBLE_INTERNAL void require_described_calls(const std::vector<TensorSpec>& tensors,
                                            const std::filesystem::path& calls);

}  // namespace amble::host

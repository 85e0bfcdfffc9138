#pragma once

#include <filesystem>

#include "amble/compile.h"

namespace amble::compiler {

/// `compile` for a TFLite file. Its core goes into the package as it is, so the samples of
/// `options.calibration` serve only the trial.
void package_tflite(const std::filesystem::path& model, const std::filesystem::path& package,
                    const CompileOptions& options);

}  // namespace amble::compiler

#pragma once

#include <filesystem>

#include "amble/compile.h"
#include "plan/plan.h"

namespace amble::compiler {

/// The plan of a package whose core `options.toolchain` has compiled. Its results have been checked
/// on the toolchain's simulator, if it has one.
plan::Plan compile_with_toolchain(const std::filesystem::path& model, CompileOptions options);

}  // namespace amble::compiler

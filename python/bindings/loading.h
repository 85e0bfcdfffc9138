#pragma once

#include <nanobind/stl/filesystem.h>

#include <array>
#include <filesystem>

#include "amble/load.h"
#include "amble/model.h"
#include "support.h"

// What differs between the whole package, in full.cc, and the one for boards, in host_only.cc.
namespace amble::python {

using Path = std::filesystem::path;
using Triple = std::array<float, 3>;

/// A model's path, and how to open it. Its functions run without the GIL.
struct Opener {
  Decoder decoder() const;
  Preprocessor preprocessor(const std::optional<TensorSpec>& tensor) const;
  Model model(std::shared_ptr<Device> device, const RunOptions& run_options) const;

  Path path;
  LoadOptions options;
};

/// Adds register_kernel and the compiler, or for a board what explains their absence.
void bind_variant(nb::module_& module);
void bind_compiler(nb::module_& module);

}  // namespace amble::python

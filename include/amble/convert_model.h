#pragma once

#include <filesystem>
#include <string>

#include "amble/load.h"

namespace amble {

struct ConvertOptions {
  /// "amble" for a package that amble::host can open, or the name of a vendor's manifest, as
  /// docs/reference/formats.md lists them.
  std::string format = "amble";
  LoadOptions load;
  /// A vendor's compiled core, to store as the device stage of a package of parts.
  std::filesystem::path program;
};

/// Writes a package or a vendor's build in another format. The output never replaces one of the
/// files that are read. Not part of amble::host.
AMBLE_API void convert_model(const std::filesystem::path& model,
                             const std::filesystem::path& output,
                             const ConvertOptions& options = {});

}  // namespace amble

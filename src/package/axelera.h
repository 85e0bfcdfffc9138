#pragma once

#include <string>

#include "package/file_set.h"
#include "package/plan.h"

namespace amble {

/// Reads an Axelera build as one device stage. Its host graphs are only put among the files, since
/// the manifest does not say how they join the device's tensors.
Plan read_axelera(const FileSet& files, const std::string& manifest);

/// The keys of its graphs in Plan::files.
inline constexpr const char* preamble_file = "preamble.onnx";
inline constexpr const char* postamble_file = "postamble.onnx";

}  // namespace amble

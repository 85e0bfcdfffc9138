#pragma once

#include <string>

#include "formats/file_set.h"
#include "formats/vendors.h"
#include "plan/plan.h"

namespace amble::formats {

/// Reads an Axelera build as one device stage. Its host graphs are only put among the files, since
/// the manifest does not say how they join the device's tensors.
plan::Plan read_axelera(const FileSet& files, const std::string& manifest);

}  // namespace amble::formats

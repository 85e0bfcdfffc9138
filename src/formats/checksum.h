#pragma once

#include <string>
#include <string_view>

#include "amble/export.h"

namespace amble::formats {

/// The CRC-32 of ZIP and zlib, as eight hexadecimal digits. Unlike an archive's own, one that is
/// written into a manifest outlasts unpacking.
AMBLE_INTERNAL std::string checksum(std::string_view bytes);

}  // namespace amble::formats

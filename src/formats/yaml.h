#pragma once

#include <string_view>

#include "json/json.h"

namespace amble::formats {

/// Reads a YAML document as JSON, whose errors call it `origin` and have the code `code`.
///
/// An unquoted whole number in its plain spelling, such as 32, becomes a number. Every other scalar
/// stays text, so that names such as `no` and `007` keep their spelling.
AMBLE_INTERNAL json::Json parse_yaml(std::string_view yaml, std::string_view origin,
                                     ErrorCode code = ErrorCode::bad_model);

}  // namespace amble::formats

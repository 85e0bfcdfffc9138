#pragma once

#include "amble/head.h"
#include "json/json.h"

namespace amble::formats {

/// Reads the "head" of a task. The text of columns and formulas is checked later, when the head is
/// made into a tail.
AMBLE_INTERNAL Head head_from_json(const json::Json& json);
AMBLE_INTERNAL json::Json head_to_json(const Head& head);

}  // namespace amble::formats

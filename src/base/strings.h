#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace amble {

AMBLE_INTERNAL std::string join(const std::vector<std::string>& parts,
                                std::string_view separator = ", ");

/// With spaces in the place of control characters. Names come from users' files, and must not
/// break a line or steer a terminal.
AMBLE_INTERNAL std::string printable(std::string name);

/// The enumerator whose place in `names` holds `name`. Otherwise the error calls it `what` and
/// lists the choices.
template <typename Enum>
Enum parse_enum(std::string_view name, std::span<const std::string_view> names,
                std::string_view what, ErrorCode code = ErrorCode::invalid_argument) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  fail(code, "{} is '{}'; use one of {}", what, name, join({names.begin(), names.end()}));
}

}  // namespace amble

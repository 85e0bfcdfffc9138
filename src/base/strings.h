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

/// Whether two words differ only in case, in "gray" for "grey", or in which of space, '_' and '-'
/// joins their parts.
AMBLE_INTERNAL bool same_word(std::string_view a, std::string_view b);

/// The choice that `typed` is most likely a misspelling of. Empty if none is close.
AMBLE_INTERNAL std::string nearest_word(std::string_view typed,
                                        const std::vector<std::string>& choices);

/// The enumerator whose place in `names` holds `name`, as same_word compares them. Otherwise the
/// error calls it `what` and lists the choices.
template <typename Enum>
Enum parse_enum(std::string_view name, std::span<const std::string_view> names,
                std::string_view what, ErrorCode code = ErrorCode::invalid_argument) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find_if(names, [&](std::string_view n) { return same_word(n, name); });
  }
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  fail(code, "{} is '{}'; use one of {}", what, name, join({names.begin(), names.end()}));
}

}  // namespace amble

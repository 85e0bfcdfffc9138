#include "base/strings.h"

#include <fmt/ranges.h>

namespace amble {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

}  // namespace amble

#include "base/strings.h"

namespace amble {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    joined.append(i > 0 ? separator : "").append(parts[i]);
  }
  return joined;
}

std::string printable(std::string name) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  std::ranges::replace_if(name, is_control, ' ');
  return name;
}

}  // namespace amble

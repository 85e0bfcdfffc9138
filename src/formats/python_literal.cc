#include "formats/python_literal.h"

#include <charconv>
#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace amble::formats {
namespace {

// Removes up to `count` characters from the front of `rest`, and returns them.
std::string_view take(std::string_view& rest, std::size_t count) {
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

char next_after_spaces(std::string_view rest) {
  const std::size_t place = rest.find_first_not_of(" \t\r\n");
  return place == std::string_view::npos ? '\0' : rest[place];
}

// JSON spells a character past U+FFFF as a pair of surrogates.
std::string long_escape(std::string_view hex) {
  std::uint32_t code = 0;
  std::from_chars(hex.data(), hex.data() + hex.size(), code, 16);
  if (code <= 0xffff) return text("\\u{:04x}", code);
  code -= 0x10000;
  return text("\\u{:04x}\\u{:04x}", 0xd800 + (code >> 10), 0xdc00 + (code & 0x3ff));
}

// `rest` starts after the backslash.
std::string take_escape(std::string_view& rest) {
  const std::string_view letter = take(rest, 1);
  if (letter == "'") return "'";
  if (letter == "x") return text("\\u00{}", take(rest, 2));
  if (letter == "U") return long_escape(take(rest, 8));
  return text("\\{}", letter);
}

std::string take_string(std::string_view& rest) {
  const std::string_view quote = take(rest, 1);
  std::string json = "\"";
  while (!rest.empty()) {
    const std::string_view letter = take(rest, 1);
    if (letter == quote) return json + '"';
    if (letter == "\\") {
      json += take_escape(rest);
    } else {
      json += letter == "\"" ? "\\\"" : letter;
    }
  }
  return json;
}

}  // namespace

std::string python_literal_as_json(std::string_view literal) {
  std::string json;
  while (!literal.empty()) {
    const char first = literal.front();
    if (first == '\'' || first == '"') {
      json += take_string(literal);
    } else if (first >= '0' && first <= '9') {
      const std::string_view number = take(literal, literal.find_first_not_of("0123456789"));
      json += next_after_spaces(literal) == ':' ? text("\"{}\"", number) : std::string(number);
    } else {
      literal.remove_prefix(1);
      const bool is_last_comma =
          first == ',' &&
          std::string_view("}])").find(next_after_spaces(literal)) != std::string_view::npos;
      if (is_last_comma) continue;
      json += first == '(' ? '[' : (first == ')' ? ']' : first);
    }
  }
  return json;
}

}  // namespace amble::formats

#include "cli/secrets.h"

#include <algorithm>
#include <cctype>

#include "base/files.h"

namespace amble::cli {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

bool is_alphanumeric(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

// Such as "Streaming" or "h264Preview_01_main.sdp". A long run of letters and digits may be a key.
bool is_plain_name(std::string_view part) {
  constexpr int shortest_key = 16;
  int run = 0;
  for (const char c : part) {
    if (!is_alphanumeric(c) && c != '.' && c != '_' && c != '-') return false;
    run = is_alphanumeric(c) ? run + 1 : 0;
    if (run == shortest_key) return false;
  }
  return true;
}

// `place` is the host and all that follows it.
std::string shown_place(std::string_view place) {
  const std::size_t query = place.find_first_of("?#");
  std::string_view rest = place.substr(0, query);
  std::string shown(rest.substr(0, rest.find_first_of("/&;= ")));
  rest.remove_prefix(shown.size());
  while (!rest.empty()) {
    const std::string_view part = rest.substr(0, rest.find('/', 1));
    if (part[0] != '/' || !is_plain_name(part.substr(1))) return shown + "/***";
    shown += part;
    rest.remove_prefix(part.size());
  }
  return query == nowhere ? shown : shown + "?***";
}

// Whether text that is no address has "USER:PASSWORD@" in it.
bool has_password(std::string_view argument) {
  const std::size_t at = argument.rfind('@');
  const std::size_t mark = argument.find_last_of(":/", at);
  return at != nowhere && mark != nowhere && argument[mark] == ':';
}

}  // namespace

std::string scheme_of(std::string_view argument) {
  const std::size_t end = argument.find("://");
  const std::string_view scheme = argument.substr(0, end);
  const auto is_allowed = [](char c) { return is_alphanumeric(c) || c == '+'; };
  const bool is_address = end != nowhere && std::ranges::all_of(scheme, is_allowed);
  return is_address ? lower_case(std::string(scheme)) : "";
}

std::string without_secrets(std::string_view argument) {
  const std::size_t mark = argument.find("://");
  if (mark == nowhere && !has_password(argument)) return std::string(argument);
  const std::string start(mark == nowhere ? "***@" : argument.substr(0, mark + 3));
  const std::string_view rest = argument.substr(mark == nowhere ? 0 : mark + 3);
  // A password may hold any character, so the host is taken to follow the last '@'.
  const std::size_t at = rest.rfind('@');
  if (at == nowhere) return start + shown_place(rest);
  // Unless that '@' may itself lie in a query or a path, in the middle of a secret.
  const std::size_t path = rest.find('/');
  const bool unclear = rest.find_first_of("?#") < at || rest.find_first_of("=&;", path) < at;
  return start + (unclear ? "***" : shown_place(rest.substr(at + 1)));
}

}  // namespace amble::cli

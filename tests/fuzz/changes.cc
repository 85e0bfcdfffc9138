#include <array>
#include <regex>

#include "fuzz/fuzz.h"

namespace amble::fuzz {
namespace {

constexpr std::array<std::string_view, 16> numbers = {"0",
                                                      "1",
                                                      "2",
                                                      "3",
                                                      "4",
                                                      "5",
                                                      "7",
                                                      "16",
                                                      "-1",
                                                      "-2",
                                                      "-5",
                                                      "255",
                                                      "65537",
                                                      "2147483647",
                                                      "9223372036854775807",
                                                      "-9223372036854775807"};

constexpr std::array<std::string_view, 26> json_values = {
    "0",    "1",    "2",     "3",           "4",         "5",          "7",         "16",    "64",
    "-1",   "255",  "32768", "65537",       "536870912", "2147483647", "1e300",     "1e-46", "0.5",
    "null", "true", "\"\"",  "\"float32\"", "[]",        "[1]",        "[0, 0, 0]", "{}"};

// The end of the JSON value that starts at `begin`.
std::size_t value_end(const std::string& json, std::size_t begin) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = begin; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '[' || c == '{') ++depth;
    if (depth == 0 && (c == ',' || c == ']' || c == '}')) return i;
    if (c == ']' || c == '}') --depth;
  }
  return json.size();
}

}  // namespace

void change_json(std::string& json, Random& random) {
  const auto pick = [&] {
    const std::size_t mark = json.find_first_of(":[,", random() % json.size());
    const std::size_t begin = mark == std::string::npos ? 0 : mark + 1;
    return std::pair{begin, value_end(json, begin) - begin};
  };
  const auto [other, other_length] = pick();
  const std::string value = random() % 4 == 0
                                ? json.substr(other, other_length)
                                : std::string(json_values[random() % json_values.size()]);
  const auto [begin, length] = pick();
  // After a comma in an object comes a key, which must stay for the text to remain JSON.
  const std::size_t key_end = json.substr(begin, length).find("\":");
  const bool is_member =
      key_end != std::string::npos && json[json.find_first_not_of(" \n", begin)] == '"';
  const std::size_t skip = is_member ? key_end + 2 : 0;
  json.replace(begin + skip, length - skip, value.empty() ? "0" : value);
}

void change_bytes(std::string& bytes, Random& random) {
  constexpr std::array<int, 8> awkward = {0, 1, 2, 3, 8, 127, 128, 255};
  bytes[random() % bytes.size()] =
      static_cast<char>(random() % 2 == 0 ? awkward[random() % 8] : random());
}

void change_words(std::string& source, Random& random) {
  static const std::regex word(R"(-?\w+)");
  const std::vector<std::smatch> words(std::sregex_iterator(source.begin(), source.end(), word),
                                       {});
  const std::smatch& changed = words[random() % words.size()];
  const auto kind = [](const std::smatch& match) {
    const unsigned char first = *match[0].first;
    return std::pair(std::isalpha(first) != 0, std::isupper(first) != 0);
  };
  std::string other(numbers[random() % numbers.size()]);
  for (int tries = 0; kind(changed).first && tries < 20; ++tries) {
    const std::smatch& candidate = words[random() % words.size()];
    if (kind(candidate) == kind(changed)) other = candidate.str();
  }
  source.replace(changed.position(), changed.length(), other);
}

}  // namespace amble::fuzz

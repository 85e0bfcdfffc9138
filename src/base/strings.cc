#include "base/strings.h"

#include <cstddef>
#include <numeric>
#include <utility>

#include "base/files.h"

namespace amble {
namespace {

std::string plain_spelling(std::string_view word) {
  std::string plain = lower_case(std::string(word));
  std::ranges::replace_if(plain, [](char c) { return c == '_' || c == '-'; }, ' ');
  return plain == "gray" ? "grey" : plain;
}

// The fewest edits that turn `a` into `b`. An edit adds, drops or changes a letter, or swaps two
// neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> two_rows_up(b.size() + 1);
  std::vector<std::size_t> row_above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::swap(two_rows_up, row_above);
    std::swap(row_above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({row_above[j] + 1, row[j - 1] + 1, row_above[j - 1] + change});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], two_rows_up[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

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

bool same_word(std::string_view a, std::string_view b) {
  return a.size() == b.size() && plain_spelling(a) == plain_spelling(b);
}

std::string nearest_word(std::string_view typed, const std::vector<std::string>& choices) {
  constexpr std::size_t longest_word = 64;
  constexpr std::size_t shortest_stem = 4;
  if (typed.size() > longest_word) return {};
  const std::string word = plain_spelling(typed);
  std::string nearest;
  // About one letter in three may be wrong.
  std::size_t too_far = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string& choice : choices) {
    const std::string plain = plain_spelling(choice);
    std::size_t distance = edit_distance(word, plain);
    // As "benchmark" for "bench", or "comp" for "compile".
    const bool shares_stem = std::min(word.size(), plain.size()) >= shortest_stem &&
                             (word.starts_with(plain) || plain.starts_with(word));
    if (shares_stem) distance = std::min<std::size_t>(distance, 1);
    // Of two that are equally near, the shorter one has less that was not typed.
    const bool wins_tie = distance == too_far && choice.size() < nearest.size();
    if (distance >= too_far && !wins_tie) continue;
    too_far = distance;
    nearest = choice;
  }
  return nearest;
}

}  // namespace amble

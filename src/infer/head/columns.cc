#include "infer/head/columns.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <sstream>

#include "base/error.h"
#include "base/strings.h"

namespace amble::infer {
namespace {

constexpr std::array<std::string_view, 10> role_names = {
    "box",        "centre",    "size",  "objectness", "scores",
    "background", "keypoints", "masks", "angle",      "unused"};

constexpr std::int64_t most_columns = 1'000'000;

ColumnRun parse_run(const std::string& spelling) {
  std::istringstream words(spelling);
  ColumnRun run;
  std::string times = "x";
  std::string role;
  if (std::isdigit((words >> std::ws).peek()) != 0) words >> run.repeats >> times;
  words >> role >> run.count;
  const bool complete = !words.fail() && (words.eof() || (words >> std::ws).eof());
  if (!complete || times != "x" || run.count < 1 || run.repeats < 1) {
    fail(ErrorCode::bad_task,
         R"(the head's "columns" hold '{}'; write a role and a count, as in 'box 4, scores 80' or )"
         "'3 x box 4, 3 x objectness 1, scores 80'",
         printable(spelling));
  }
  run.role = parse_enum<Role>(printable(role), role_names, R"(a role in the head's "columns")",
                              ErrorCode::bad_task);
  return run;
}

}  // namespace

std::string_view role_name(Role role) {
  return role_names.at(static_cast<std::size_t>(role));
}

int column_count(const Columns& columns) {
  int count = 0;
  for (const ColumnRun& run : columns) count += run.count * run.repeats;
  return count;
}

bool describes_whole_cell(const Columns& columns) {
  return std::ranges::any_of(columns, [](const ColumnRun& run) { return run.repeats > 1; });
}

Columns parse_columns(const std::string& spelling) {
  Columns columns;
  std::int64_t total = 0;
  std::istringstream runs(spelling + ",");
  for (std::string run; std::getline(runs, run, ',');) {
    columns.push_back(parse_run(run));
    total += std::int64_t{columns.back().count} * columns.back().repeats;
    if (total <= most_columns) continue;
    fail(ErrorCode::limit, R"(the head's "columns" are past the limit of {}; check their counts)",
         most_columns);
  }
  return columns;
}

std::string columns_text(const Columns& columns) {
  std::vector<std::string> runs;
  runs.reserve(columns.size());
  for (const ColumnRun& run : columns) {
    const std::string times = run.repeats > 1 ? text("{} x ", run.repeats) : "";
    runs.push_back(text("{}{} {}", times, role_name(run.role), run.count));
  }
  return join(runs);
}

}  // namespace amble::infer

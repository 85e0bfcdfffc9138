#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace amble::infer {

/// What a column of a raw head holds.
enum class Role {
  box,
  centre,
  size,
  objectness,
  scores,
  background,
  keypoints,
  masks,
  angle,
  unused,
};

std::string_view role_name(Role role);

/// Neighbouring columns with one role. "3 x box 4" has a count of 4, and 3 repeats.
struct ColumnRun {
  Role role = Role::unused;
  int count = 0;
  int repeats = 1;  ///< Above 1 if the run comes once for each box of the cell, back to back.
};

/// The columns of one kind of output. If no run repeats, they describe one box, and an output may
/// hold them several times for a cell. Otherwise they describe a whole cell.
using Columns = std::vector<ColumnRun>;

int column_count(const Columns& columns);
bool describes_whole_cell(const Columns& columns);

/// Reads text such as "box 4, objectness 1, scores 80". Throws a bad_task Error.
Columns parse_columns(const std::string& spelling);
std::string columns_text(const Columns& columns);

}  // namespace amble::infer

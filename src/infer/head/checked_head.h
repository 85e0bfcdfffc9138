#pragma once

#include <map>
#include <string>
#include <vector>

#include "amble/task.h"
#include "infer/head/columns.h"
#include "infer/head/formula.h"
#include "infer/head/grids.h"

namespace amble::infer {

/// Where a role lies among the columns of a head.
struct RolePlace {
  int kind = 0;   ///< The entry of Head::columns.
  int first = 0;  ///< The first column in that entry.
  ColumnRun run;
};

/// A Head whose text has been read, and whose parts agree with each other.
struct CheckedHead {
  std::vector<Grid> grids;
  std::vector<Columns> kinds;
  std::map<Role, RolePlace> roles;          ///< All but the unused columns.
  std::map<std::string, Formula> formulas;  ///< The stated ones, and the encoding's for the rest.

  /// The number of columns that one box has in this role, which may be 0.
  int count(Role role) const;
};

/// `task.head` must be set. Throws a bad_task Error that names the key at fault.
CheckedHead check_head(const Task& task, Size input_size);

/// The formulas that an encoding has unless a head states others.
std::map<std::string, std::string> usual_formulas(HeadEncoding encoding);

/// Whether the box columns are distances to sides, rather than a centre and a size.
inline bool measures_sides(HeadEncoding encoding) {
  return encoding == HeadEncoding::distances || encoding == HeadEncoding::distributions;
}

}  // namespace amble::infer

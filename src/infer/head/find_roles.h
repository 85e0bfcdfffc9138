#pragma once

#include <optional>
#include <string>
#include <vector>

#include "infer/head/columns.h"
#include "infer/head/find_box.h"

namespace amble::infer {

enum class ScoreForm { probabilities, logits, softmax_logits };

/// What each column of a table holds.
struct Roles {
  BoxColumns box;
  std::vector<Role> of_column;
  int keypoint_size = 3;
  ScoreForm scores = ScoreForm::probabilities;

  std::vector<int> columns_with(Role role) const;
};

/// Gives a role to every column beside the box. Nothing if a column behaves like no role.
/// `mask_counts` holds the numbers of mask coefficients that a further output would allow, and
/// `labels` is the number of class names, or 0.
std::optional<Roles> find_roles(const RawTable& table, const BoxCandidate& candidate,
                                const std::vector<int>& mask_counts, int labels);

/// A row that sees an object.
struct Firing {
  RawRow row;
  int label = 0;
  double score = 0;
};

/// The best few rows of each view.
std::vector<Firing> firing_rows(const RawTable& table, const Roles& roles);

/// As Head::columns.
std::vector<std::string> columns_of(const RawTable& table, const Roles& roles);

}  // namespace amble::infer

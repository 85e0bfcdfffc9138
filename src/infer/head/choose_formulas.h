#pragma once

#include <map>
#include <string>
#include <vector>

#include "infer/head/agreement.h"

namespace amble::infer {

/// Some formulas, and how well their boxes agree.
struct TriedFormulas {
  std::map<std::string, std::string> formulas;  ///< As in Head.
  bool uses_anchors = false;
  std::vector<TrialBox> boxes;
  Errors errors{};
  bool credible = false;

  /// The errors as one figure, in which each counts by its share of what is credible.
  double cost() const;
};

/// Tries formulas on the firing rows of a table. It borrows its arguments.
class FormulaTrial {
 public:
  FormulaTrial(const RawTable& table, const Roles& roles, const Agreement& agreement,
               Size input_size)
      : table_(table), roles_(roles), agreement_(agreement), input_size_(input_size) {}

  /// Every formula for the box, credible ones first and then by cost. Those that need anchors are
  /// left out if `anchors` is empty.
  std::vector<TriedFormulas> boxes(const std::vector<float>& anchors) const;

  /// The same for keypoints. Their mean is tested, as a mirror swaps the left and right ones.
  std::vector<TriedFormulas> keypoints(const std::vector<float>& anchors) const;

  /// The best of `tried` if it is credible, followed by those that the evidence does not rule out.
  std::vector<TriedFormulas> contenders(const std::vector<TriedFormulas>& tried) const;

 private:
  const RawTable& table_;
  const Roles& roles_;
  const Agreement& agreement_;
  Size input_size_;
};

/// The highest error in each test that a right formula is expected to have. For the zoom,
/// that is half the error of a size that does not follow it at all.
inline constexpr Errors credible_errors = {0.4, 0.4, 0.18, 0.25};

}  // namespace amble::infer

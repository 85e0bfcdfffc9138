#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compile/check/judge.h"
#include "compile/repair/design.h"

namespace amble::compiler {

/// The best design so far, and the means to try others. It starts from the plain one.
class Search {
 public:
  /// Both must outlive it.
  Search(Designer& designer, const Judge& judge);

  Designer& designer() { return designer_; }
  const Design& best() const { return best_; }
  const Verdict& verdict() const { return verdict_; }
  double loss() const { return verdict_.loss; }
  double plain_loss() const { return plain_loss_; }
  bool held_out() const { return judge_.held_out(); }

  /// Whether another measurement is within the limit on work. That limit counts operations and not
  /// time, so that the same inputs always give the same package.
  bool can_measure() const { return measurements_left_ > 0; }

  /// Keeps `techniques` if the loss falls by at least the share `least_gain`, and says whether it
  /// did. What they add to the best design then goes into remedies().
  bool try_techniques(const Techniques& techniques, double least_gain,
                      const std::vector<std::string>& remedies);

  /// Takes back a remedy, if the loss falls by that share without it.
  void try_without(const Techniques& techniques, double least_gain, const std::string& remedy);

  /// The loss if only these nodes are rounded.
  double loss_alone(Techniques techniques, const std::vector<int>& nodes);

  const std::vector<std::string>& remedies() const { return remedies_; }

 private:
  Runner runner_of(const Design& design);

  Designer& designer_;
  const Judge& judge_;
  int measurements_left_;
  Design best_;
  Verdict verdict_;
  double plain_loss_;
  std::vector<std::string> remedies_;
};

}  // namespace amble::compiler

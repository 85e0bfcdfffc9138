#pragma once

#include <vector>

namespace amble::compiler {

/// Chooses boolean variables to minimise a sum of costs, each paid when one variable is false and
/// another is true. That is a minimum cut, so the answer is exact.
class MinCut {
 public:
  static constexpr int always_false = 0;
  static constexpr int always_true = 1;

  int add_variable();

  /// Adds `cost` for the case that `if_false` is false and `and_true` is true.
  void pay(int if_false, int and_true, double cost);

  /// Requires `consequence` to be true whenever `premise` is.
  void imply(int premise, int consequence);

  /// Among the cheapest choices, the one with the most variables true. One must be allowed.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to = 0;
    double room = 0;
  };

  class Preflow;

  std::vector<Edge> edges_;  // Each leads from true to false, and is followed by its reverse.
  std::vector<std::vector<int>> leaving_{2};
};

}  // namespace amble::compiler
